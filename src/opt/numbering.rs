//! Value numbering: removes each computation, load and guard that an earlier one has already done.
//!
//! Every class of memory has a version, which a write to it or a merge of different versions
//! changes. Two ops are the same if their operands and the versions that they read are, and the
//! first dominates the second. After the builder has peeled a loop's first iteration, this alone
//! takes the invariant work out of the others:
//!
//! ```text
//! first:  n = Load list.size; Guard i < n        first:  n = Load list.size; Guard i < n
//! loop:   m = Load list.size; Guard j < m   =>   loop:   Guard j < n
//! ```

use cranelift_entity::{EntityRef, SecondaryMap};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::ir::{Block, Graph, Layout, Memory, Op, Value, Width};

/// For each class of memory, the write or merge that last changed it.
type Versions = [u32; 64];
type Key = (Op, SmallVec<Value, 4>, SmallVec<u32, 4>);

fn write(versions: &mut Versions, graph: &Graph, value: Value) {
    graph.op(value).writes().classes().for_each(|class| versions[class] = value.as_u32() + 1);
}

fn versions_at_entry(graph: &Graph, layout: &Layout) -> SecondaryMap<Block, Option<Versions>> {
    let mut at_entry = SecondaryMap::<Block, Option<Versions>>::new();
    let mut at_end = SecondaryMap::<Block, Option<Versions>>::new();
    let mut changed = true;
    while std::mem::take(&mut changed) {
        for &block in &layout.order {
            let merged = u32::MAX - block.as_u32();
            let merge = |a: Versions, b: Versions| {
                std::array::from_fn(|class| if a[class] == b[class] { a[class] } else { merged })
            };
            let mut versions =
                layout.predecessors[block].iter().filter_map(|&from| at_end[from]).reduce(merge).unwrap_or([0; 64]);
            if let Some(before) = at_entry[block] {
                // Once merged, always merged, so that this ends.
                versions = std::array::from_fn(|class| if before[class] == merged { merged } else { versions[class] });
            }
            if at_entry[block].replace(versions) != Some(versions) {
                graph.blocks[block].insts.iter().for_each(|&value| write(&mut versions, graph, value));
                at_end[block] = Some(versions);
                changed = true;
            }
        }
    }
    at_entry
}

fn key(op: Op, args: &[Value], memory: Memory, versions: &Versions) -> Key {
    (op, args.into(), memory.classes().map(|class| versions[class]).collect())
}

pub fn run(graph: &mut Graph) {
    let layout = graph.layout();
    let (dominators, at_entry) = (layout.dominators(), versions_at_entry(graph, &layout));
    let mut children = SecondaryMap::<Block, Vec<Block>>::new();
    layout
        .order
        .iter()
        .rev()
        .filter_map(|&block| Some((dominators[block]?, block)))
        .for_each(|(parent, block)| children[parent].push(block));

    let mut same: Vec<Value> = graph.insts.keys().collect();
    // An entry is available while its block is on the path from the root of the dominator tree.
    let mut available = FxHashMap::<Key, (Block, Value)>::default();
    let mut is_open = SecondaryMap::<Block, bool>::new();
    let mut walk = vec![Graph::ENTRY];
    while let Some(block) = walk.pop() {
        is_open[block] = !is_open[block];
        if !is_open[block] {
            continue;
        }
        walk.push(block);
        walk.extend(&children[block]);
        let mut versions = at_entry[block].unwrap_or([0; 64]);
        if let [from] = layout.predecessors[block][..]
            && let branch = graph.terminator(from)
            && let Op::Branch(yes, _) = graph.op(branch)
        {
            available.insert(
                key(Op::Guard(yes == block), &graph.insts[branch].args, Memory::NONE, &versions),
                (block, branch),
            );
        }
        let mut insts = std::mem::take(&mut graph.blocks[block].insts);
        insts.retain(|&value| {
            graph.insts[value].args.iter_mut().for_each(|arg| *arg = same[arg.index()]);
            let (op, args) = (graph.op(value), &graph.insts[value].args);
            write(&mut versions, graph, value);
            if let Op::Store(place, width @ (Width::WORD | Width::Float(8))) = op {
                available.insert(key(Op::Load(place, width), &args[..1], place.memory, &versions), (block, args[1]));
            }
            let Some(memory) = op.reads() else { return true };
            let entry = available.entry(key(op, args, memory, &versions)).or_insert((block, value));
            if !is_open[entry.0] {
                *entry = (block, value);
            }
            same[value.index()] = entry.1;
            entry.1 == value
        });
        graph.blocks[block].insts = insts;
    }
    graph.rename(|value| same[value.index()]);
}
