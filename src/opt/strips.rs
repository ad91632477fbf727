//! Runs a counted loop in strips, within which no index can be out of range and nothing is polled.
//!
//! ```text
//! loop(i):  Branch i < n (body, end)          loop(i, limit):  Branch i < limit (body, next)
//! body:     Guard i + 1 < len            =>   body:   Jump loop(i + 1, limit)
//!           Poll; Jump loop(i + 1)            next:   Poll; Branch i < n (strip, end)
//!                                             strip:  Guard i + 1 < len
//!                                                     Jump loop(i, i + min(n - i, len - (i + 1), LONGEST))
//! ```
//!
//! The builder marks a loop that runs long enough for this by a `Header`, whose state the new exits use.

use cranelift_entity::SecondaryMap;

use crate::bytecode::Comparison;
use crate::ir::{Block, Condition, Exit, Graph, IntOp, Layout, Loop, Op, Reason, Rep, StateId, Value};

/// The most that the counter advances in one strip.
const LONGEST: i64 = 2048;
const BELOW: Op = Op::Compare(Condition::Unsigned(Comparison::Less));

/// A guard that the counter plus `offset` is below `len`.
struct Bound {
    guard: Value,
    offset: i64,
    len: Value,
}

struct Counted {
    header: Block,
    entry: Block,
    latch: Block,
    state: StateId,
    /// The comparison of the counter with its end.
    test: Value,
    bounds: Vec<Bound>,
    poll: Option<Value>,
}

/// What is added to `base` to give `value`, if that is a small constant.
fn offset_from(graph: &Graph, base: Value, value: Value) -> Option<i64> {
    let (other, offset) = graph.as_sum(value);
    (other == Some(base) && (-1024..=1024).contains(&offset)).then_some(offset)
}

fn examine(
    graph: &Graph,
    layout: &Layout,
    homes: &SecondaryMap<Value, Option<Block>>,
    found: &Loop,
) -> Option<Counted> {
    let (header, [latch]) = (found.header, &found.latches[..]) else { return None };
    let (&branch, before) = graph.blocks[header].insts.split_last()?;
    let marker = *before.iter().find(|&&value| graph.op(value) == Op::Header)?;
    let (Op::Branch(body, end), &[first, second]) = (graph.op(branch), &layout.predecessors[header][..]) else {
        return None;
    };
    let is_invariant =
        |value| graph.op(value).is_constant() || homes[value].is_some_and(|home| !found.blocks.contains(&home));
    let test = graph.insts[branch].args[0];
    let (Op::Compare(Condition::Signed(Comparison::Less) | Condition::Unsigned(Comparison::Less)), &[counter, stop]) =
        (graph.op(test), &graph.insts[test].args[..])
    else {
        return None;
    };
    let index = graph.blocks[header].params.iter().position(|&param| param == counter)?;
    let step = offset_from(graph, counter, graph.insts[graph.terminator(*latch)].args[index])?;
    // The header runs once more for each strip.
    let is_repeatable = before.iter().all(|&value| value == marker || graph.op(value).reads().is_some());
    (step > 0 && is_invariant(stop) && is_repeatable && found.blocks.contains(&body) && !found.blocks.contains(&end))
        .then_some(())?;

    // Only what every iteration reaches may be checked ahead: the way from the start of the body to its first branch.
    let follow = |&block: &Block| match graph.op(graph.terminator(block)) {
        Op::Jump(next) if layout.predecessors[next].len() == 1 => Some(next),
        _ => None,
    };
    let bound = |&guard: &Value| {
        let flag = *graph.insts[guard].args.first().filter(|_| graph.op(guard) == Op::Guard(true))?;
        let (BELOW, &[index, len]) = (graph.op(flag), &graph.insts[flag].args[..]) else { return None };
        let is_index = graph.exits[graph.insts[guard].exit?].reason == Reason::Index;
        Some(Bound {
            guard,
            offset: offset_from(graph, counter, index).filter(|_| is_index && is_invariant(len))?,
            len,
        })
    };
    let always = std::iter::successors(Some(body), follow);
    let bounds: Vec<Bound> = always.flat_map(|block| &graph.blocks[block].insts).filter_map(bound).collect();

    // A helper may take long, or ask for a collection.
    let is_slow = |&value: &Value| matches!(graph.op(value), Op::Call(callee) if callee.reads.is_none_or(|memory| !memory.is_empty()));
    let is_quick = !found.blocks.iter().flat_map(|&block| &graph.blocks[block].insts).any(is_slow);
    let poll = graph.blocks[*latch].insts.iter().copied().find(|&value| graph.op(value) == Op::Poll && is_quick);
    let (entry, state) = (if first == *latch { second } else { first }, graph.exits[graph.insts[marker].exit?].state);
    (poll.is_some() || !bounds.is_empty()).then_some(Counted {
        header,
        entry,
        latch: *latch,
        state,
        test,
        bounds,
        poll,
    })
}

fn transform(
    graph: &mut Graph,
    blocks: &[Block],
    Counted { header, entry, latch, state, test, bounds, poll }: Counted,
) {
    let (branch, compare) = (graph.terminator(header), graph.op(test));
    let (Op::Branch(body, end), &[counter, stop]) = (graph.op(branch), &graph.insts[test].args[..]) else { return };
    let (mut args, limit) = (graph.blocks[header].params.clone(), graph.add_param(header, Rep::Word));
    let index = args.iter().position(|&param| param == counter).unwrap_or_default();
    // The first strip is empty.
    let [entering, returning] = [entry, latch].map(|block| graph.terminator(block));
    let first = graph.insts[entering].args[index];
    graph.insts[entering].args.push(first);
    graph.insts[returning].args.push(limit);

    let is_cold = graph.blocks[header].is_cold;
    let [next, strip] = [(); 2].map(|()| graph.add_block(is_cold));
    graph.blocks[next].is_seldom = true;
    graph.blocks[header].insts.pop();
    let is_in_strip = graph.append(header, compare, &[counter, limit]);
    graph.append(header, Op::Branch(body, next), &[is_in_strip]);

    let check = |graph: &mut Graph, block: Block, original: Value, args: &[Value]| {
        let (check, exit) = (append(graph, block, graph.op(original), args), graph.insts[original].exit);
        graph.insts[check].exit = exit.map(|exit| graph.exits.push(Exit { state, ..graph.exits[exit].clone() }));
    };
    let mut lengths = vec![append(graph, strip, Op::Int(IntOp::Subtract), &[stop, counter])];
    if let Some(poll) = poll {
        check(graph, next, poll, &[graph.insts[poll].args[0]]);
        lengths.push(graph.append(strip, Op::Word(LONGEST), &[]));
    }
    let has_more = append(graph, next, compare, &[counter, stop]);
    graph.append(next, Op::Branch(strip, end), &[has_more]);
    for &Bound { guard, offset, len } in &bounds {
        let offset = graph.append(strip, Op::Word(offset), &[]);
        let position = graph.append(strip, Op::Int(IntOp::Add), &[counter, offset]);
        let is_inside = append(graph, strip, BELOW, &[position, len]);
        check(graph, strip, guard, &[is_inside]);
        lengths.push(append(graph, strip, Op::Int(IntOp::Subtract), &[len, position]));
    }
    let least = |a, b| {
        let is_less = graph.append(strip, BELOW, &[a, b]);
        graph.append(strip, Op::Select(Rep::Word), &[is_less, a, b])
    };
    let length = lengths.into_iter().reduce(least).unwrap_or(stop);
    args.push(graph.append(strip, Op::Int(IntOp::Add), &[counter, length]));
    graph.append(strip, Op::Jump(header), &args);
    let is_moved = |value: &Value| Some(*value) == poll || bounds.iter().any(|bound| bound.guard == *value);
    blocks.iter().for_each(|&block| graph.blocks[block].insts.retain(|value| !is_moved(value)));
}

/// Appends an op with its own copies of constant operands, which may be defined further on.
fn append(graph: &mut Graph, block: Block, op: Op, args: &[Value]) -> Value {
    let copy = |&arg: &Value| if graph.op(arg).is_constant() { graph.append(block, graph.op(arg), &[]) } else { arg };
    let args: Vec<Value> = args.iter().map(copy).collect();
    graph.append(block, op, &args)
}

pub fn run(graph: &mut Graph) {
    let layout = graph.layout();
    let is_marked = |block: Block| graph.blocks[block].insts.iter().any(|&value| graph.op(value) == Op::Header);
    let marked: Vec<Block> = layout.order.iter().copied().filter(|&block| is_marked(block)).collect();
    if marked.is_empty() {
        return;
    }
    let mut homes = SecondaryMap::new();
    for &block in &layout.order {
        let data = &graph.blocks[block];
        data.params.iter().chain(&data.insts).for_each(|&value| homes[value] = Some(block));
    }
    let loops = layout.loops();
    let is_innermost = |found: &&Loop| loops.iter().filter(|other| found.blocks.contains(&other.header)).count() == 1;
    for found in loops.iter().filter(|found| marked.contains(&found.header)).filter(is_innermost) {
        if let Some(counted) = examine(graph, &layout, &homes, found) {
            transform(graph, &found.blocks, counted);
        }
    }
    let Graph { blocks, insts, .. } = graph;
    marked.into_iter().for_each(|block| blocks[block].insts.retain(|&value| insts[value].op != Op::Header));
}
