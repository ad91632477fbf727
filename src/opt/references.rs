//! Places reference counting, from what each op declares about ownership.
//!
//! A value loaded from a field stays borrowed, and is never counted, if all the time that it is
//! live nothing may write the fields that lead to it, and the counted values at the root of that
//! chain are live too. Any other value holds one reference from its definition to its last use.
//! The builder's `Drop`s make that last use the place where Python lets go of the object.

use std::cmp::Reverse;

use cranelift_entity::{EntitySet, SecondaryMap};
use smallvec::SmallVec;

use crate::ir::{Block, Graph, Layout, Memory, Op, Ownership, Rep, Value};

/// A few values, in order.
#[derive(Clone, Default, PartialEq)]
struct Set(SmallVec<Value, 8>);

impl Set {
    fn contains(&self, value: Value) -> bool {
        self.0.binary_search(&value).is_ok()
    }

    fn insert(&mut self, value: Value) -> bool {
        self.0.binary_search(&value).map_err(|position| self.0.insert(position, value)).is_err()
    }

    fn remove(&mut self, value: Value) -> bool {
        self.0.binary_search(&value).map(|position| self.0.remove(position)).is_ok()
    }

    fn iter(&self) -> impl Iterator<Item = Value> {
        self.0.iter().copied()
    }
}

/// What keeps a borrowed value alive.
#[derive(Clone, Default, PartialEq)]
struct Support {
    memory: Memory,
    roots: Set,
}

struct Analysis<'a> {
    graph: &'a Graph,
    layout: &'a Layout,
    /// The mortal objects that are live at the start of each block, its parameters included.
    live_in: SecondaryMap<Block, Set>,
    owned: EntitySet<Value>,
    support: SecondaryMap<Value, Support>,
}

fn is_mortal(graph: &Graph, value: Value) -> bool {
    graph.rep(value) == Rep::Object && graph.op(value).ownership() != Ownership::Immortal
}

impl Analysis<'_> {
    fn live_out(&self, block: Block) -> Set {
        let mut live = Set::default();
        for next in self.graph.successors(block) {
            let inherited = self.live_in[next].iter().filter(|value| !self.graph.blocks[next].params.contains(value));
            inherited.for_each(|value| _ = live.insert(value));
        }
        live
    }

    /// Visits a block backwards, with what is live after each instruction and what dies at it.
    fn walk(&self, block: Block, mut visit: impl FnMut(Value, &Set, &[Value])) -> Set {
        let mut live = self.live_out(block);
        for &value in self.graph.blocks[block].insts.iter().rev() {
            let mut dying = SmallVec::<Value, 8>::new();
            for used in self.graph.uses(value).chain([value]).filter(|&used| is_mortal(self.graph, used)) {
                if !live.contains(used) && !dying.contains(&used) {
                    dying.push(used);
                }
            }
            visit(value, &live, &dying);
            dying.iter().for_each(|&used| _ = live.insert(used));
            live.remove(value);
        }
        live
    }

    fn find_liveness(&mut self) {
        let mut changed = true;
        while std::mem::take(&mut changed) {
            for &block in self.layout.order.iter().rev() {
                let live = self.walk(block, |_, _, _| {});
                changed |= live != self.live_in[block];
                self.live_in[block] = live;
            }
        }
    }

    fn incoming(&self, block: Block, index: usize) -> impl Iterator<Item = Value> {
        self.layout.predecessors[block]
            .iter()
            .map(move |&from| self.graph.insts[self.graph.terminator(from)].args[index])
    }

    fn supported_by(&self, memory: Memory, holders: impl Iterator<Item = Value>) -> Support {
        let mut support = Support { memory, roots: Set::default() };
        for holder in holders.filter(|&holder| is_mortal(self.graph, holder)) {
            if self.owned.contains(holder) {
                support.roots.insert(holder);
            } else {
                support.memory |= self.support[holder].memory;
                self.support[holder].roots.iter().for_each(|root| _ = support.roots.insert(root));
            }
        }
        support
    }

    fn find_support(&mut self) {
        self.support.clear();
        let mut changed = true;
        while std::mem::take(&mut changed) {
            for &block in &self.layout.order {
                let data = &self.graph.blocks[block];
                for (index, &value) in data.params.iter().chain(&data.insts).enumerate() {
                    if !is_mortal(self.graph, value) || self.owned.contains(value) {
                        continue;
                    }
                    let args = self.graph.insts[value].args.iter().copied();
                    let support = match self.graph.op(value).ownership() {
                        _ if index < data.params.len() => self.supported_by(Memory::NONE, self.incoming(block, index)),
                        Ownership::Borrowed(memory) => self.supported_by(memory, args.skip(1).take(1)),
                        _ => self.supported_by(Memory::NONE, args),
                    };
                    changed |= support != self.support[value];
                    self.support[value] = support;
                }
            }
        }
    }

    /// The borrowed values that outlive their support.
    fn unsupported(&self) -> Vec<Value> {
        let mut found = Vec::new();
        let is_borrowed = |&value: &Value| is_mortal(self.graph, value) && !self.owned.contains(value);
        for &block in &self.layout.order {
            let lacks_root =
                |value: Value, live: &Set| self.support[value].roots.iter().any(|root| !live.contains(root));
            let live_in = self.walk(block, |inst, live, dying| {
                let releases = self.graph.op(inst).releases();
                if releases.is_empty() && !dying.iter().any(|&value| self.owned.contains(value)) {
                    return;
                }
                let overwritten = |value: Value| value != inst && self.support[value].memory.intersects(releases);
                found.extend(
                    live.iter().filter(is_borrowed).filter(|&value| overwritten(value) || lacks_root(value, live)),
                );
                // A call takes its exit after its effects, and after handing over what it consumes.
                if matches!(self.graph.op(inst), Op::Call(_)) {
                    let endangered = |&value: &Value| {
                        overwritten(value)
                            || self.support[value].roots.iter().any(|root| consumes(self.graph, inst, root))
                    };
                    let borrowed_args =
                        self.graph.insts[inst].args.iter().copied().filter(|&arg| !consumes(self.graph, inst, arg));
                    found.extend(
                        self.graph.exit_values(inst).chain(borrowed_args).filter(is_borrowed).filter(endangered),
                    );
                }
            });
            found.extend(live_in.iter().filter(is_borrowed).filter(|&value| lacks_root(value, &live_in)));
            // Round a loop, a parameter names a new object, and no longer supports what it did.
            let params = &self.graph.blocks[block].params;
            for (index, &param) in params.iter().enumerate().filter(|(_, param)| is_borrowed(param)) {
                if self
                    .supported_by(Memory::NONE, self.incoming(block, index))
                    .roots
                    .iter()
                    .any(|root| params.contains(&root))
                {
                    found.push(param);
                }
            }
        }
        found
    }

    /// The fewest of `values` whose counting may be enough: a chain is saved by its first link.
    fn first_links(&self, values: Vec<Value>) -> Vec<Value> {
        let holder = |value: Value| {
            matches!(self.graph.op(value), Op::LoadObject(..)).then(|| self.graph.insts[value].args.get(1).copied())?
        };
        let first: Vec<Value> = values
            .iter()
            .copied()
            .filter(|&value| !holder(value).is_some_and(|holder| values.contains(&holder)))
            .collect();
        if first.is_empty() { values } else { first }
    }
}

fn consumes(graph: &Graph, inst: Value, value: Value) -> bool {
    graph.insts[inst].args.iter().enumerate().any(|(index, &arg)| arg == value && graph.op(inst).consumes(index))
}

pub fn insert(graph: &mut Graph) {
    let layout = graph.layout();
    let mut analysis = Analysis {
        graph,
        layout: &layout,
        live_in: SecondaryMap::new(),
        owned: EntitySet::new(),
        support: SecondaryMap::new(),
    };
    analysis.find_liveness();
    let mut counted: Vec<Value> = graph
        .insts
        .keys()
        .filter(|&value| is_mortal(graph, value) && graph.op(value).ownership() == Ownership::Owned)
        .collect();
    loop {
        analysis.owned.extend(counted);
        analysis.find_support();
        counted = analysis.unsupported();
        counted.sort_unstable();
        counted.dedup();
        counted = analysis.first_links(counted);
        if counted.is_empty() {
            break;
        }
    }
    let plans: Vec<Plan> = layout.order.iter().map(|&block| plan(&analysis, block)).collect();
    for (&block, plan) in layout.order.iter().zip(plans) {
        graph.blocks[block].insts.clear();
        for step in plan {
            match step {
                Step::Count(op, value) => _ = graph.append(block, op, &[value]),
                Step::Keep(value, owned) => {
                    let inst = &mut graph.insts[value];
                    if inst.op == Op::Drop {
                        inst.op = Op::Release;
                    }
                    if let Some(exit) = inst.exit {
                        graph.exits[exit].owned = owned;
                    }
                    graph.blocks[block].insts.push(value);
                }
            }
        }
    }
}

enum Step {
    Count(Op, Value),
    /// An instruction, and the references held at its exit.
    Keep(Value, Vec<Value>),
}

type Plan = Vec<Step>;

fn plan(analysis: &Analysis, block: Block) -> Plan {
    let (graph, mut steps) = (analysis.graph, Vec::new());
    let is_owned = |&value: &Value| analysis.owned.contains(value);
    // Built backwards, and then reversed.
    let live_in = analysis.walk(block, |inst, live, dying| {
        let (op, args) = (graph.op(inst), &graph.insts[inst].args);
        let mut released: SmallVec<Value, 8> = dying.iter().copied().filter(is_owned).collect();
        let mut retained = Vec::new();
        let gives_away = |index: usize| match op {
            Op::Jump(target) => is_owned(&graph.blocks[target].params[index]),
            op => op.consumes(index),
        };
        for (_, &arg) in args.iter().enumerate().filter(|&(index, &arg)| is_mortal(graph, arg) && gives_away(index)) {
            match released
                .iter()
                .position(|&value| value == arg)
                .filter(|_| !graph.exit_values(inst).any(|value| value == arg))
            {
                Some(position) => _ = released.remove(position),
                None => retained.push(arg),
            }
        }
        let mut held: Vec<Value> = Vec::new();
        if graph.insts[inst].exit.is_some() {
            held.extend(released.iter().copied().chain(live.iter().filter(is_owned)).filter(|&value| value != inst));
            // The exit releases them in order, which for the operands of a call is from the last.
            match op {
                Op::Drop => held.sort_by_key(|value| args.iter().rposition(|arg| arg == value)),
                Op::Call(_) => held.sort_by_key(|value| Reverse(args.iter().position(|arg| arg == value))),
                _ => {}
            }
        }
        let is_kept = op != Op::Drop || released.contains(&args[0]);
        released.retain(|value| op != Op::Leave && (op != Op::Drop || *value != args[0]));
        let releases = released.iter().rev().map(|&value| Step::Count(Op::Release, value));
        if op.is_terminator() {
            steps.push(Step::Keep(inst, held));
            steps.extend(releases);
        } else {
            steps.extend(releases);
            if is_owned(&inst) && op.ownership() != Ownership::Owned {
                steps.push(Step::Count(Op::Retain, inst));
            }
            steps.extend(is_kept.then_some(Step::Keep(inst, held)));
        }
        steps.extend(retained.into_iter().map(|value| Step::Count(Op::Retain, value)));
    });
    let arriving = match analysis.layout.predecessors[block][..] {
        [from] if matches!(graph.op(graph.terminator(from)), Op::Branch(..)) => analysis.live_out(from).0.into_vec(),
        _ => graph.blocks[block].params.clone(),
    };
    steps.extend(
        arriving
            .into_iter()
            .filter(is_owned)
            .filter(|&value| !live_in.contains(value))
            .map(|value| Step::Count(Op::Release, value)),
    );
    steps.reverse();
    steps
}
