//! Turns a short branch that the processor would often mispredict into selects.
//!
//! ```text
//! Branch c (yes, no); yes: a = x + 1; Jump next(a); no: Jump next(x)   =>   a = x + 1; Jump next(Select c, a, x)
//! ```
//!
//! The builder marks such a branch by giving it an exit, which a guard in either arm then takes.

use crate::ir::{Block, Graph, IntOp, Op, Reason, Rep, Value};

/// The most operations that one arm may have, and the most selects.
const MAX_ARM: usize = 8;
const MAX_SELECTS: usize = 4;

/// Whether the op is cheap, and harmless on the path that does not need it.
fn may_run_anyway(graph: &Graph, value: Value) -> bool {
    use IntOp::*;
    match graph.op(value) {
        Op::Int(op) => {
            !matches!(op, Divide | Remainder | DivideUnsigned | RemainderUnsigned | DivideNarrow | RemainderNarrow)
        }
        Op::Checked(_) | Op::Guard(_) => {
            graph.insts[value].exit.is_some_and(|exit| graph.exits[exit].reason == Reason::Overflow)
        }
        op => matches!(
            op,
            Op::Word(_)
                | Op::Flag(_)
                | Op::Immortal(_)
                | Op::Compare(_)
                | Op::Not
                | Op::And
                | Op::Or
                | Op::FlagToInt
                | Op::Select(_)
        ),
    }
}

fn convert(graph: &mut Graph, block: Block) -> Option<()> {
    let branch = graph.terminator(block);
    let (Op::Branch(yes, no), exit) = (graph.op(branch), graph.insts[branch].exit?) else { return None };
    let [first, second] = [yes, no].map(|arm| graph.insts[graph.terminator(arm)].clone());
    let body = |arm: Block| &graph.blocks[arm].insts[..graph.blocks[arm].insts.len() - 1];
    let is_short = |arm| body(arm).iter().filter(|&&value| !graph.op(value).is_constant()).count() <= MAX_ARM;
    let moved: Vec<Value> = [body(yes), body(no)].concat();
    let differing = || first.args.iter().zip(&second.args).filter(|(a, b)| a != b);
    let is_worthwhile = matches!(first.op, Op::Jump(_))
        && first.op == second.op
        && is_short(yes)
        && is_short(no)
        && moved.iter().all(|&value| may_run_anyway(graph, value))
        && differing().count() <= MAX_SELECTS
        // Cranelift selects floats with a branch.
        && differing().all(|(&value, _)| graph.rep(value) != Rep::Float);
    is_worthwhile.then_some(())?;

    let (flag, state) = (graph.insts[branch].args[0], graph.exits[exit].state);
    graph.blocks[block].insts.pop();
    for value in moved {
        graph.insts[value].exit.inspect(|&exit| graph.exits[exit].state = state);
        graph.blocks[block].insts.push(value);
    }
    let select = |(&a, &b): (&Value, &Value)| {
        if a == b { a } else { graph.append(block, Op::Select(graph.rep(a)), &[flag, a, b]) }
    };
    let args: Vec<Value> = first.args.iter().zip(&second.args).map(select).collect();
    graph.append(block, first.op, &args);
    Some(())
}

pub fn run(graph: &mut Graph) {
    for block in graph.layout().order.into_iter().rev() {
        if convert(graph, block).is_none()
            && let branch = graph.terminator(block)
            && matches!(graph.op(branch), Op::Branch(..))
        {
            graph.insts[branch].exit = None;
        }
    }
}
