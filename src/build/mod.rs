//! Turns a region's bytecode and profile into a graph.
//!
//! The builder is an abstract interpreter. It follows each path that the profile has seen, keeping
//! numbers in registers and small objects as their fields, and guards what it assumes. It is
//! optimistic: when a path comes back to a loop header in a state that the header does not cover,
//! or a function turns out not to be inlinable, it notes that in [`Learnt`] and starts again.
//!
//! Each instruction is built in two phases. While it only peeks at the stack it may guard, fork or
//! give up, by returning `None`, for the generic path. Once it has changed anything it does none of
//! these.

#![forbid(unsafe_code)]

/// Describes a function of the runtime that native code calls.
macro_rules! helper {
    ($function:expr, $result:ident) => {
        $crate::ir::Callee::new(stringify!($function), $function as *const () as usize, $crate::ir::Rep::$result)
    };
}

mod adoption;
mod arrays;
mod attributes;
mod builtins;
mod calls;
mod classes;
mod complex;
mod construction;
mod dispatch;
mod division;
mod emit;
mod extent;
mod frameless;
mod generators;
mod generic;
mod handlers;
mod heap;
mod inlining;
mod instructions;
mod ints;
mod iterators;
mod join;
mod math;
mod members;
mod merge;
mod methods;
mod numbers;
mod operations;
mod quiet;
mod results;
mod returns;
mod scalars;
mod sequences;
mod showing;
mod slots;
mod snapshot;
mod state;
mod steps;
mod syncing;
mod tables;
mod text;
mod unpacking;
mod value;
mod virtuals;

use std::any::Any;
use std::collections::BTreeMap;
use std::rc::Rc;
use std::time::Instant;

use backedge_runtime::{Object, native};
use cranelift_entity::PrimaryMap;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::bytecode::{Comparison, Op as Bytecode, Pc};
use crate::code::{Code, Dependents, Link};
use crate::ir::{Block, FrameState, Graph, Op, Reason, Rep, StateId, Value};
pub use extent::extent;
use frameless::{Companion, Group};
use merge::{Key, Merged};
use state::{Frame, Slot, State};
use value::{Int, Val};

/// A region with more operations than this stays in CPython.
pub const MAX_OPERATIONS: usize = 100_000;
/// Functions are inlined to this depth.
pub const MAX_INLINING_DEPTH: usize = 12;
const MAX_ATTEMPTS: usize = 60;

/// Where a region starts.
pub struct Start<'a> {
    pub code: &'a Rc<Code>,
    pub pc: Pc,
    /// Whether the region is the loop with this header, and not the rest of the function.
    pub is_loop: bool,
    /// A frame that is there now, unless the region is a function that is to have none.
    pub frame: Option<backedge_runtime::Frame>,
}

/// How much building a region is worth so far.
#[derive(Clone, Copy)]
pub struct Allowance {
    /// The builder does not start again after this.
    pub deadline: Instant,
    /// It stops at this many, unless it has found something not to inline, without which the graph may be small.
    pub operations: usize,
}

/// A graph, and what has to be known or kept for its sake.
#[derive(Default)]
pub struct Built {
    pub graph: Graph,
    /// Its frame states, and the instructions that its exits blame.
    pub images: PrimaryMap<StateId, FrameState>,
    pub sites: Vec<(Rc<Code>, Pc)>,
    pub is_frameless: bool,
    /// What it assumes without a guard.
    pub facts: Vec<Rc<Dependents>>,
    /// Data whose address it holds.
    pub data: Vec<Rc<dyn Any>>,
    /// The instructions that it contains.
    pub instructions: Vec<(Rc<Code>, Pc)>,
    /// Its generic operations.
    pub generic: Vec<(Rc<Code>, Pc, &'static str)>,
    /// The loops that it contains.
    pub loops: Vec<(Rc<Code>, Pc)>,
    /// The time that CPython takes for the runs in the profile, in instructions, and how much of it is saved.
    pub work: i64,
    pub saving: i64,
}

impl Built {
    /// The share of CPython's instructions that these graphs save.
    pub fn yield_of(graphs: &[&Self]) -> f32 {
        let (saving, work) =
            graphs.iter().fold((0, 0), |(saving, work), built| (saving + built.saving, work + built.work));
        saving as f32 / work.max(1) as f32
    }
}

/// Names an instruction for the length of one compilation.
type Position = (*const Code, Pc);

/// What earlier attempts have found out.
#[derive(Default)]
struct Learnt {
    /// The states that cover every arrival, where some arrive after the merge has been built.
    templates: FxHashMap<Key, State>,
    not_inlined: FxHashSet<*const Code>,
    /// The loops of the region's own frame, or `None` for the rest of it, that often run generic operations.
    calling_out: FxHashSet<Option<Pc>>,
    /// Whether `is` is applied to numbers, whose copies must then stay one object through merges.
    compares_identity: bool,
    /// The instructions whose exceptions have to be made.
    raised_in_earnest: FxHashSet<Position>,
    /// The code of virtual generators.
    generators: Vec<Rc<Code>>,
    is_too_large_to_inline: bool,
    /// Whether something needs a real frame.
    needs_frame: bool,
}

/// A path that has not been followed to its end.
struct Path {
    block: Block,
    state: State,
}

/// Values that every block can use.
#[derive(Clone, Copy)]
struct Common {
    /// The frame, or else the array of arguments and the room that it gives for recursion.
    frame: Value,
    room: Option<Value>,
    thread: Value,
    flags: [Value; 2],
    zero: Value,
    none: Value,
    unbound: Value,
    unboxed: Value,
}

struct Builder<'a> {
    start: &'a Start<'a>,
    group: &'a Group,
    learnt: &'a mut Learnt,
    /// Whether this attempt has learnt something that makes its graph useless.
    must_restart: bool,
    out: Built,
    common: Common,
    block: Block,
    state: State,
    /// Whether the current path is over. What is emitted for it after that is unreachable.
    ended: bool,
    /// The instruction being built, and how many entries of the stack its profile covers.
    current: (Rc<Code>, Pc),
    operands: usize,
    paths: Vec<Path>,
    waiting: BTreeMap<Key, Vec<Path>>,
    merged: FxHashMap<Key, Merged>,
    /// What each flag that compares ints says of them.
    comparisons: FxHashMap<Value, (Comparison, Int, Int)>,
    /// The dict and entry that each key of a loop over one comes from.
    positions: FxHashMap<Value, (Value, Value)>,
    /// The guard that each float is finite, with its block and the state of its exit.
    finite_guards: FxHashMap<Value, (Value, (Block, Option<StateId>))>,
    /// The size of the graph when the current peeled iteration began.
    peeled_from: usize,
    counted: FxHashSet<Position>,
    inlined: FxHashSet<*const Code>,
    showings: showing::Tally,
    next_id: u32,
    /// The state before the next branch, if that may become a select.
    before_branch: Option<StateId>,
}

/// Builds the region, and the functions that it calls with no frame and that have no code for that; or
/// says why it cannot be built. A function gets no frame itself if it needs none. Gives nothing
/// if it goes beyond its allowance.
pub fn build(start: &Start, allowance: Option<Allowance>) -> Option<Result<(Built, Vec<Companion>), String>> {
    let group = Group::within(allowance);
    let frameless = (!start.is_loop).then(|| group.build(start.code)).flatten();
    let built = frameless.map_or_else(|| build_in(&group, start), Ok);
    (!group.is_abandoned.get()).then(|| built.map(|built| (built, group.built.take())))
}

fn build_in(group: &Group, start: &Start) -> Result<Built, String> {
    let mut learnt = Learnt::default();
    for _ in 0..MAX_ATTEMPTS {
        if group.abandon_if(|allowance| Instant::now() > allowance.deadline) {
            break;
        }
        let not_inlined = learnt.not_inlined.len();
        let mut builder = Builder::new(start, group, &mut learnt);
        builder.run();
        let (built, must_restart) = (builder.out, builder.must_restart);
        let is_too_large = built.graph.insts.len() > MAX_OPERATIONS;
        if built.is_frameless && learnt.needs_frame {
            return Err("it needs a frame".into());
        } else if is_too_large && std::mem::replace(&mut learnt.is_too_large_to_inline, true) {
            return Err(format!("it needs more than {MAX_OPERATIONS} operations"));
        } else if is_too_large || learnt.not_inlined.len() != not_inlined {
            learnt.templates.clear();
        } else if !must_restart {
            return Ok(built);
        }
    }
    Err("the types in it do not settle".into())
}

impl<'a> Builder<'a> {
    fn new(start: &'a Start<'a>, group: &'a Group, learnt: &'a mut Learnt) -> Self {
        let mut out = Built { is_frameless: start.frame.is_none(), ..Built::default() };
        let block = out.graph.add_block(false);
        let [frame, thread] = [(); 2].map(|()| out.graph.add_param(block, Rep::Word));
        let flags = [false, true].map(|flag| out.graph.append(block, Op::Flag(flag), &[]));
        let zero = out.graph.append(block, Op::Word(0), &[]);
        let [none, unbound, unboxed] = [Object::none(), native::unbound(), native::unboxed()]
            .map(|object| out.graph.append(block, Op::Immortal(object.address().0), &[]));
        let height = start.frame.map_or(start.code.object.locals(), |frame| frame.height());
        let mut root = Frame::new(start.code, start.pc, Link::Call, Val::Null, vec![Slot::Stored; height]);
        root.kept = root.slots.len() - root.locals();
        Self {
            start,
            group,
            learnt,
            must_restart: false,
            out,
            common: Common { frame, room: None, thread, flags, zero, none, unbound, unboxed },
            block,
            state: State { frames: vec![root], ..State::default() },
            ended: false,
            current: (start.code.clone(), start.pc),
            operands: 0,
            paths: Vec::new(),
            waiting: BTreeMap::new(),
            merged: FxHashMap::default(),
            comparisons: FxHashMap::default(),
            positions: FxHashMap::default(),
            finite_guards: FxHashMap::default(),
            peeled_from: 0,
            counted: FxHashSet::default(),
            inlined: FxHashSet::default(),
            showings: Default::default(),
            next_id: 0,
            before_branch: None,
        }
    }

    fn run(&mut self) {
        self.rely_on_code(self.start.code);
        if self.start.is_loop {
            self.adopt_loop_iterator();
        }
        if self.is_frameless() {
            self.enter_frameless()
        } else {
            self.goto(self.start.pc)
        }
        let not_inlined = self.learnt.not_inlined.len();
        while self.out.graph.insts.len() <= MAX_OPERATIONS && !(self.learnt.needs_frame && self.is_frameless()) {
            let is_final = self.learnt.not_inlined.len() == not_inlined;
            if self.group.abandon_if(|allowance| is_final && self.out.graph.insts.len() > allowance.operations) {
                self.must_restart = true;
                break;
            } else if !self.ended {
                self.advance();
            } else if let Some(path) = self.paths.pop() {
                self.switch_to(path);
            } else if let Some((key, arrivals)) = self.waiting.pop_first() {
                self.merge(key, arrivals);
            } else {
                break;
            }
        }
    }

    fn switch_to(&mut self, path: Path) {
        (self.block, self.state, self.ended) = (path.block, path.state, false);
    }

    /// Finishes the last instruction, and builds the next unless other paths may reach it too.
    fn advance(&mut self) {
        if let Some(after) = self.state.pending.after.take()
            && !self.goes_on_pretending()
        {
            self.current = after;
            self.settle();
            let has_siblings = std::mem::take(&mut self.state.pending.has_siblings);
            if self.has_left_region() {
                return self.leave_here(Reason::Finished);
            } else if self.depth() == 0 && self.is_frameless() {
                return self.return_frameless();
            }
            self.update_peeling();
            let is_leaving = self.depth() == 0 && !self.is_in_region(self.state.top().pc);
            if (has_siblings || self.state.top().instruction().is_label) && !is_leaving {
                return self.arrive();
            }
        }
        if self.ended {
            return;
        }
        let frame = self.state.top();
        let (op, count) = (frame.instruction().op, frame.site().count.get());
        self.current = (frame.code.clone(), frame.pc);
        if count == 0 && !self.needs_no_profile(op) {
            return self.leave(Reason::ColdBranch);
        }
        if self.counted.insert((Rc::as_ptr(&self.current.0), self.current.1)) {
            self.credit(1);
            self.out.instructions.push(self.current.clone());
        }
        if self.instruction(op).is_none() && !self.ended {
            self.generic(op);
        }
    }

    /// Whether the instruction is worth building even if it has never run.
    fn needs_no_profile(&self, op: Bytecode) -> bool {
        use Bytecode::*;
        matches!(op, Nop | Pop | Jump(_) | BackEdge(_) | Resume | MakeCell(_) | CopyFreeVariables(_))
    }

    /// A loop's region goes on to pop its iterator, which thus never has to be made.
    fn has_left_region(&self) -> bool {
        let [root] = &self.state.frames[..] else { return false };
        self.start.is_loop
            && !self.is_in_region(root.pc)
            && !(root.instruction().op == Bytecode::Pop && root.slots.len() > root.locals() + root.kept)
    }

    fn is_in_region(&self, pc: Pc) -> bool {
        !self.start.is_loop || self.start.code.bytecode.loop_at(self.start.pc).is_some_and(|region| region.contains(pc))
    }

    /// Notes that native code saves what CPython takes for this many instructions, each time that it runs this one.
    fn credit(&mut self, instructions: i64) {
        let runs = self.runs();
        self.out.work += runs * instructions.max(0);
        self.out.saving += runs * instructions;
    }

    /// How often the current instruction has run for this region. The profile of an inlined function also counts its calls from elsewhere.
    fn runs(&self) -> i64 {
        let share = |pair: &[Frame]| (pair[0].site().count.get() as f32 / pair[1].code.runs().max(1) as f32).min(1.0);
        let shares = self.state.frames.windows(2).skip(self.is_frameless().into()).map(share);
        (self.site().count.get() as f32 * shares.product::<f32>()) as i64
    }

    fn rely_on(&mut self, fact: Rc<Dependents>) {
        if !self.out.facts.iter().any(|known| Rc::ptr_eq(known, &fact)) {
            self.out.facts.push(fact);
        }
    }

    fn rely_on_code(&mut self, code: &Code) {
        for fact in [&code.dependents, &code.globals.existence, &code.builtins.existence] {
            self.rely_on(fact.clone());
        }
    }

    /// The address of `data`, which lives as long as the native code.
    fn keep<T: Any>(&mut self, data: T) -> Value {
        let data = Rc::new(data);
        let address = self.address(backedge_runtime::Address::of(&*data));
        self.out.data.push(data);
        address
    }
}
