//! Removes the instructions and parameters whose values nothing needs.

use cranelift_entity::SecondaryMap;

use super::params;
use crate::ir::{Block, Graph, Op, Value};

pub fn remove(graph: &mut Graph) {
    let layout = graph.layout();
    let mut position = SecondaryMap::<Value, Option<(Block, usize)>>::new();
    let mut pending = Vec::new();
    for &block in &layout.order {
        graph.blocks[block]
            .params
            .iter()
            .enumerate()
            .for_each(|(index, &param)| position[param] = Some((block, index)));
        let is_root = |&value: &Value| match graph.op(value) {
            Op::Unbox(_) => graph.insts[value].exit.is_some(),
            op => !op.is_removable(),
        };
        pending.extend(graph.blocks[block].insts.iter().copied().filter(is_root));
    }
    let mut needed = SecondaryMap::<Value, bool>::new();
    while let Some(value) = pending.pop() {
        if std::mem::replace(&mut needed[value], true) {
            continue;
        }
        match position[value] {
            Some((block, index)) => pending
                .extend(layout.predecessors[block].iter().map(|&from| graph.insts[graph.terminator(from)].args[index])),
            None if matches!(graph.op(value), Op::Jump(_)) => {}
            None => pending.extend(graph.uses(value)),
        }
    }
    params::retain(graph, &layout, |param| needed[param]);
    layout.order.iter().for_each(|&block| graph.blocks[block].insts.retain(|&value| needed[value]));
}
