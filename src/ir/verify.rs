//! Checks that a graph is well formed:
//!
//! - each block has one terminator, at its end, and the targets of a branch have one predecessor;
//! - each value is defined before its uses, frame states included, on every path;
//! - operands have the representation that their op needs, and jumps match their targets;
//! - exactly the ops that can exit have an exit.

use cranelift_entity::SecondaryMap;

use super::{Block, Graph, Op, Rep, Value};

pub fn verify(graph: &Graph) -> Result<(), String> {
    let layout = graph.layout();
    let dominators = layout.dominators();
    let mut home = SecondaryMap::<Value, Option<Block>>::new();
    for &block in &layout.order {
        let data = &graph.blocks[block];
        data.params.iter().for_each(|&param| home[param] = Some(block));
        for &value in &data.insts {
            let fail = |rule: &str| Err(format!("{:?} in {block}: {rule}", graph.op(value)));
            let dominates = |used: Value| {
                std::iter::successors(Some(block), |&block| dominators[block]).any(|above| home[used] == Some(above))
            };
            if !graph.uses(value).all(dominates) {
                return fail("uses a value that is not defined on every path");
            }
            if graph.op(value).is_terminator() != (value == graph.terminator(block)) {
                return fail("a terminator must come last, and only there");
            }
            if !operands_fit(graph, value) {
                return fail("an operand has the wrong representation");
            }
            if needs_exit(graph.op(value)).is_some_and(|needed| needed != graph.insts[value].exit.is_some()) {
                return fail("an exit is missing or misplaced");
            }
            if let Op::Branch(yes, no) = graph.op(value)
                && [yes, no].iter().any(|&target| layout.predecessors[target].len() != 1)
            {
                return fail("the target of a branch has another predecessor");
            }
            home[value] = Some(block);
        }
    }
    Ok(())
}

/// `None` for the ops on which an exit is optional.
fn needs_exit(op: Op) -> Option<bool> {
    match op {
        Op::Call(_) | Op::Drop | Op::Release | Op::Branch(..) => None,
        Op::Unbox(unboxing) => Some(unboxing.kind != super::NumberKind::Float),
        op => Some(matches!(
            op,
            Op::Checked(_)
                | Op::UnboxUnsure(_)
                | Op::Guard(_)
                | Op::GuardAny
                | Op::Reserve
                | Op::Header
                | Op::Poll
                | Op::Recheck
                | Op::Leave
        )),
    }
}

fn operands_fit(graph: &Graph, value: Value) -> bool {
    use Rep::*;
    let reps: Vec<Rep> = graph.insts[value].args.iter().map(|&arg| graph.rep(arg)).collect();
    match (graph.op(value), &reps[..]) {
        (Op::Jump(target), reps) => {
            graph.blocks[target].params.iter().map(|&param| graph.rep(param)).eq(reps.iter().copied())
        }
        (Op::Call(_) | Op::Leave, reps) => !reps.contains(&Nothing) && !reps.contains(&Flag),
        (Op::Select(rep), &[Flag, yes, no]) => yes == rep && no == rep,
        (Op::Int(_) | Op::Compare(_), [Word | Object, Word | Object])
        | (Op::Checked(_), [Word, Word])
        | (Op::FloatOp(_), [Float] | [Float, Float] | [Float, Float, Float])
        | (Op::FloatCompare(_), [Float, Float])
        | (Op::Offset(_) | Op::IntToFloat | Op::Adopt | Op::AsImmortal | Op::Poll, [Word])
        | (Op::Recheck, [Word, ..])
        | (Op::FloatToInt | Op::Magnitude, [Float])
        | (Op::GuardAny, [Flag, ..])
        | (Op::FlagToInt | Op::Not | Op::Guard(_) | Op::Branch(..), [Flag])
        | (Op::And | Op::Or, [Flag, Flag])
        | (Op::Load(..), [Word | Object])
        | (Op::Store(..), [Word | Object, Word | Float])
        | (Op::LoadObject(..), [Word | Object] | [Word | Object, Object])
        | (Op::Put(..) | Op::Exchange(..) | Op::Append, [Word | Object, Object])
        | (
            Op::StoreNumber(..),
            [Word | Object, Word | Object, Word | Float] | [Word | Object, Word | Object, Word | Float, Object],
        )
        | (Op::Box(_), [Word | Float] | [Word | Float, Object])
        | (Op::UnboxUnsure(_), [Word | Float, Object])
        | (Op::Drop | Op::Release, [Object, ..])
        | (Op::Unbox(_) | Op::Reserve | Op::Alias | Op::Retain | Op::Return(_), [Object]) => true,
        (op, reps) => (op.is_constant() || op == Op::StackPointer || op == Op::Header) && reps.is_empty(),
    }
}
