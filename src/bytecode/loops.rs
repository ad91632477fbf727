//! Finds the loops of a code object.

use std::collections::BTreeMap;

use rustc_hash::FxHashSet;

use super::{Instruction, Op, Pc};

/// The instructions from which a back edge to one header can be reached.
pub struct Loop {
    pub header: Pc,
    pub is_innermost: bool,
    pub yields: bool,
    /// The last back edge that has the handler of the first, at which its paths can meet before they go round.
    pub latch: Pc,
    /// The locals that it stores to.
    pub stored: Vec<u32>,
    members: FxHashSet<Pc>,
    /// The first instruction after the header that is not a member.
    first_gap: Pc,
}

impl Loop {
    pub fn contains(&self, pc: Pc) -> bool {
        pc >= self.header && (pc < self.first_gap || self.members.contains(&pc))
    }

    /// Its members from the header to the first gap, which are usually all of them.
    pub fn stretch(&self) -> std::ops::Range<Pc> {
        self.header..self.first_gap
    }
}

pub(super) fn find(instructions: &mut [Instruction]) -> Vec<Loop> {
    let mut back_edges: BTreeMap<Pc, Vec<Pc>> = BTreeMap::new();
    for (pc, instruction) in (0..).zip(&*instructions) {
        if let Op::BackEdge(header) = instruction.op {
            back_edges.entry(header).or_default().push(pc);
        }
    }
    if back_edges.is_empty() {
        return Vec::new();
    }
    let mut predecessors = vec![Vec::new(); instructions.len() + 1];
    for (pc, instruction) in (0..).zip(&*instructions) {
        let next = instruction.op.falls_through().then_some(pc + 1);
        for successor in
            [next, instruction.op.target(), instruction.handler.map(|handler| handler.target)].into_iter().flatten()
        {
            predecessors[successor as usize].push(pc);
        }
    }
    let find_loop = |(&header, sources): (&Pc, &Vec<Pc>)| {
        let mut members = FxHashSet::from_iter([header]);
        let mut pending = sources.clone();
        while let Some(pc) = pending.pop() {
            // A `try` around the loop covers earlier instructions too; they are not part of it.
            if pc > header && members.insert(pc) {
                pending.extend(&predecessors[pc as usize]);
            }
        }
        members.iter().for_each(|&pc| instructions[pc as usize].in_loop = true);
        let any = |test: &dyn Fn(Op) -> bool| members.iter().any(|&pc| test(instructions[pc as usize].op));
        let is_innermost = !any(&|op| matches!(op, Op::BackEdge(other) if other != header));
        let yields = any(&|op| matches!(op, Op::Yield { .. }));
        let mut stored: Vec<u32> = members
            .iter()
            .filter_map(|&pc| if let Op::Store(local) = instructions[pc as usize].op { Some(local) } else { None })
            .collect();
        stored.sort_unstable();
        stored.dedup();
        let latch = sources
            .iter()
            .copied()
            .rfind(|&pc| instructions[pc as usize].handler == instructions[sources[0] as usize].handler)
            .unwrap_or(header);
        instructions[latch as usize].is_label |= sources.len() > 1;
        Loop {
            first_gap: (header..).find(|pc| !members.contains(pc)).unwrap_or(header),
            latch,
            header,
            is_innermost,
            yields,
            stored,
            members,
        }
    };
    back_edges.iter().map(find_loop).collect()
}
