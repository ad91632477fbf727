//! Keeps one register for a loop's counter, where it would have three: its value, the next and the last.
//!
//! ```text
//! loop(last, i):  next = i + 1        =>   loop(i):  last = Offset -1 i; next = Offset 1 i
//!                 Jump loop(i, next)                 Jump loop(next)
//! ```
//!
//! An `Offset` is worked out where it is used, which for an exit is after native code has returned.

use cranelift_entity::{EntitySet, SecondaryMap};

use crate::ir::{Graph, Layout, Loop, Op, Rep, Value};

/// What has to be added to `from` to give `to`, if that is known.
fn difference(graph: &Graph, from: Value, to: Value) -> Option<i32> {
    let ((base, start), (other, end)) = (graph.as_sum(from), graph.as_sum(to));
    end.checked_sub(start).filter(|_| base == other)?.try_into().ok()
}

/// The counters of a loop, and the parameters that are always one step behind one of them.
fn examine(graph: &Graph, layout: &Layout, found: &Loop) -> Vec<(Value, i32, Vec<Value>)> {
    let params = &graph.blocks[found.header].params;
    let args = |&from| &graph.insts[graph.terminator(from)].args;
    let counter = |(index, &counter): (usize, &Value)| {
        let mut steps = found.latches.iter().filter_map(|latch| difference(graph, counter, args(latch)[index]));
        let step = steps.find(|&step| step != 0 && step != i32::MIN)?;
        let is_behind = |&(other, &param): &(usize, &Value)| {
            let keeps_pace = |pair @ [last, next]: [Value; 2]| {
                pair == [param, counter] || last != param && difference(graph, last, next) == Some(step)
            };
            let mut arrivals = layout.predecessors[found.header].iter().map(args);
            other != index
                && graph.rep(param) == Rep::Word
                && found.latches.iter().any(|latch| args(latch)[other] == counter)
                && arrivals.all(|args| keeps_pace([args[other], args[index]]))
        };
        Some((counter, step, params.iter().enumerate().filter(is_behind).map(|(_, &param)| param).collect()))
    };
    params.iter().enumerate().filter(|&(_, &param)| graph.rep(param) == Rep::Word).filter_map(counter).collect()
}

pub fn run(graph: &mut Graph) {
    let layout = graph.layout();
    let (mut counters, mut replacements) = (EntitySet::new(), SecondaryMap::<Value, Option<Value>>::new());
    for found in layout.loops() {
        for (counter, step, behind) in examine(graph, &layout, &found) {
            counters.insert(counter);
            for param in behind {
                let last = graph.make(Op::Offset(-step), &[counter]);
                graph.blocks[found.header].insts.insert(0, last);
                replacements[param] = Some(last);
            }
        }
    }
    if counters.is_empty() {
        return;
    }
    graph.rename(|value| replacements[value].unwrap_or(value));

    let insts: Vec<Value> = layout.order.iter().flat_map(|&block| &graph.blocks[block].insts).copied().collect();
    let mut operands = EntitySet::new();
    let computing = insts.iter().filter(|&&value| !matches!(graph.op(value), Op::Jump(_)));
    operands.extend(computing.flat_map(|&value| graph.insts[value].args.iter().copied()));
    for value in insts.into_iter().filter(|&value| !operands.contains(value)) {
        if let (Op::Int(_), (Some(base), offset)) = (graph.op(value), graph.as_sum(value))
            && let Some(offset) = i32::try_from(offset).ok().filter(|_| counters.contains(base))
        {
            (graph.insts[value].op, graph.insts[value].args) = (Op::Offset(offset), [base].into());
        }
    }
}
