//! Finds which locals may still be read at each instruction.

use super::{Instruction, Op};

/// The bit of a local. Those past the first 64 have none, and always count as live.
pub(super) fn bit(local: u32) -> u64 {
    1u64.checked_shl(local).unwrap_or(0)
}

pub(super) fn find(instructions: &mut [Instruction]) {
    let mut changed = true;
    while std::mem::take(&mut changed) {
        for pc in (0..instructions.len()).rev() {
            let instruction = instructions[pc];
            let live_at = |pc: Option<u32>| pc.and_then(|pc| instructions.get(pc as usize)).map_or(0, |next| next.live);
            let after =
                live_at(instruction.op.falls_through().then_some(pc as u32 + 1)) | live_at(instruction.op.target());
            let live = live_at(instruction.handler.map(|handler| handler.target))
                | match instruction.op {
                    Op::Store(local) => after & !bit(local),
                    Op::Load(local)
                    | Op::LoadChecked(local)
                    | Op::Take(local)
                    | Op::MakeCell(local)
                    | Op::LoadCell(local)
                    | Op::StoreCell(local) => after | bit(local),
                    _ => after,
                };
            changed |= std::mem::replace(&mut instructions[pc].live, live) != live;
        }
    }
}
