//! Removes the block parameters that always receive one value.
//!
//! The builder gives a loop header a parameter for everything. Once the invariant ones are gone,
//! value numbering sees that the peeled iteration has already done their loads and guards.
//!
//! The search is optimistic, so that it also sees through parameters that only feed each other.

use cranelift_entity::SecondaryMap;

use crate::ir::{Block, Graph, Layout, Value};

pub fn simplify(graph: &mut Graph) {
    let layout = graph.layout();
    // What each parameter is known to equal: nothing yet, another value, or only itself.
    let mut equal = SecondaryMap::<Value, Option<Value>>::new();
    let is_param = |value| matches!(graph.op(value), crate::ir::Op::Param(_));
    graph.blocks[Graph::ENTRY].params.iter().for_each(|&param| equal[param] = Some(param));
    let mut changed = true;
    while std::mem::take(&mut changed) {
        for &block in &layout.order[1..] {
            for (index, &param) in graph.blocks[block].params.iter().enumerate() {
                if equal[param] == Some(param) {
                    continue;
                }
                let args =
                    layout.predecessors[block].iter().map(|&from| graph.insts[graph.terminator(from)].args[index]);
                let mut inputs = args
                    .filter(|&arg| arg != param)
                    .filter_map(|arg| if is_param(arg) { equal[arg] } else { Some(arg) });
                let first = inputs.next();
                let found = if inputs.all(|input| Some(input) == first) { first } else { Some(param) };
                changed |= std::mem::replace(&mut equal[param], found) != found;
            }
        }
    }
    graph.rename(|value| equal[value].unwrap_or(value));
    retain(graph, &layout, |param| equal[param] == Some(param));
}

/// Keeps only the chosen parameters, and the arguments that they receive.
pub(super) fn retain(graph: &mut Graph, layout: &Layout, keep: impl Fn(Value) -> bool) {
    let trim = |graph: &mut Graph, block: Block| {
        let kept: Vec<bool> = graph.blocks[block].params.iter().map(|&param| keep(param)).collect();
        graph.blocks[block].params.retain(|&param| keep(param));
        for &from in &layout.predecessors[block] {
            let (jump, mut kept) = (graph.terminator(from), kept.iter());
            graph.insts[jump].args.retain(|_| kept.next() != Some(&false));
        }
    };
    layout.order[1..].iter().for_each(|&block| trim(graph, block));
}
