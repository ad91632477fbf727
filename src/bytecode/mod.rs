//! CPython's bytecode as backedge's own instructions, which are the same for every CPython version.

mod decode;
mod liveness;
mod loops;
mod operation;

use backedge_runtime::Object;
use backedge_runtime::layout::INTRINSIC_STOPITERATION_ERROR;
use backedge_runtime::records::Field;

pub use decode::{HAS_UNMADE_ITERATORS, ITERATOR_SLOTS, decode};
pub use loops::Loop;
pub use operation::{Binary, Comparison, Operation};

/// An index into a code object's instructions.
pub type Pc = u32;

/// What a branch tests the top of the stack for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Test {
    True,
    None,
}

/// One step of a program. Names and constants are borrowed from the code object.
#[derive(Clone, Copy, Debug, PartialEq)]
#[repr(u8)]
pub enum Op {
    Nop,
    /// Answers signals and other threads, at the start of a function and after a yield.
    Resume,
    Pop,
    PushNull,
    /// Pushes the entry this far below the top.
    Copy(u32),
    /// Exchanges the top with the entry this far below it.
    Swap(u32),
    Constant(Object),
    Load(u32),
    /// Loads a local that may be unbound.
    LoadChecked(u32),
    /// Moves a local, bound or not, to the stack.
    Take(u32),
    Store(u32),
    Delete(u32),
    MakeCell(u32),
    CopyFreeVariables(u32),
    LoadCell(u32),
    StoreCell(u32),
    Jump(Pc),
    /// A jump to the header of a loop, at which signals are answered.
    BackEdge(Pc),
    /// Pops, and jumps if the test gives `when`.
    Branch {
        test: Test,
        when: bool,
        target: Pc,
    },
    /// Pushes the iterator's next item, or jumps when there is none.
    ForIter(Pc),
    /// Replaces an iterator with its next item, or raises StopIteration. Only the prelude has it.
    Next,
    /// Sends the top to the receiver under it, and jumps with the result when that returns.
    Send(Pc),
    Yield {
        delegating: bool,
    },
    ReturnGenerator,
    Return,
    Raise,
    /// Raises the top again. If not 0, the place where it was first raised lies this far below.
    Reraise(u32),
    /// The stack holds a callable, its receiver or null, the arguments, and any keyword names.
    Call {
        count: u32,
        keywords: bool,
    },
    /// The stack holds a callable, null, an iterable, and a dict or null. Makes a tuple of the iterable, unless it is that or a list.
    Spread,
    CallUnpacked,
    /// Merges the mapping on top into the dict of keywords under it.
    MergeKeywords,
    /// Replaces an object with a callable and its receiver or null.
    LoadMethod(Object),
    /// The same, for a method of a `with` statement.
    LoadSpecial(Object),
    /// The same, for `super`, a class and an instance.
    LoadSuperMethod {
        name: Object,
        explicit: bool,
    },
    Unpack {
        before: u32,
        after: Option<u32>,
    },
    /// The prelude reads, writes and clears the fields of iterators.
    LoadField(Field),
    StoreField(Field),
    ClearField(Field),
    /// It gets a tuple for the result of an iterator that reuses one, and puts an item in that.
    SpareResult,
    StoreResult(u32),
    Operation(Operation),
    /// Only CPython runs this opcode.
    Unsupported(&'static str),
}

impl Op {
    /// Where the instruction may jump.
    pub fn target(self) -> Option<Pc> {
        self.clone().target_mut().copied()
    }

    /// How many entries on top of the stack its profile describes.
    pub fn operands(self) -> u32 {
        match self {
            Op::ForIter(_) => ITERATOR_SLOTS,
            Op::Send(_) => ITERATOR_SLOTS + 1,
            Op::Next | Op::Raise | Op::LoadMethod(_) | Op::LoadSpecial(_) | Op::Unpack { .. } => 1,
            Op::LoadSuperMethod { .. } => 3,
            Op::Spread | Op::CallUnpacked => 4,
            Op::Call { count, keywords } => count + 2 + u32::from(keywords),
            Op::Operation(operation) => operation.signature().operands,
            _ => 0,
        }
    }

    fn target_mut(&mut self) -> Option<&mut Pc> {
        match self {
            Op::Jump(target)
            | Op::BackEdge(target)
            | Op::Branch { target, .. }
            | Op::ForIter(target)
            | Op::Send(target) => Some(target),
            _ => None,
        }
    }

    fn falls_through(self) -> bool {
        !matches!(
            self,
            Op::Jump(_) | Op::BackEdge(_) | Op::Return | Op::Raise | Op::Reraise(_) | Op::Unsupported("RAISE_VARARGS")
        )
    }
}

/// Where an exception raised by an instruction goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Handler {
    pub target: Pc,
    /// The stack is cut to this many entries.
    pub depth: u32,
    /// Whether the raising instruction's position is pushed under the exception.
    pub pushes_position: bool,
}

#[derive(Clone, Copy, Debug)]
pub struct Instruction {
    pub op: Op,
    /// The code unit of its opcode.
    pub unit: u32,
    /// The code unit from which CPython runs it. The later parts of one opcode have none.
    pub entry: Option<u32>,
    pub handler: Option<Handler>,
    /// Whether anything jumps here.
    pub is_label: bool,
    pub in_loop: bool,
    /// The locals whose values may be read from here on.
    live: u64,
}

impl Instruction {
    pub fn may_read(&self, local: usize) -> bool {
        let bit = liveness::bit(local as u32);
        self.live & bit == bit
    }
}

/// A decoded code object.
pub struct Bytecode {
    pub instructions: Vec<Instruction>,
    /// In the order of their headers.
    pub loops: Vec<Loop>,
    /// The first instruction after those that set a frame up.
    pub body: Pc,
    /// The parameters that it assigns or deletes, as bits.
    rebound: u64,
    has_star_keywords: bool,
    /// For each code unit, the first instruction at or after it.
    at_unit: Vec<Pc>,
}

impl Bytecode {
    pub fn pc_at(&self, unit: u32) -> Pc {
        self.at_unit[unit as usize]
    }

    /// Whether it could matter that a caller written in C holds these arguments until the call is over.
    /// Each comes with whether it is a leaf, and the last are given by name.
    pub fn may_drop(&self, leaves: impl ExactSizeIterator<Item = bool>, named: usize) -> bool {
        let positional = leaves.len() - named;
        let is_rebound = |index: usize| self.rebound & liveness::bit(index as u32) != 0;
        let may_lose_named = self.has_star_keywords || self.rebound >> positional.min(63) != 0;
        // A frame would free two named ones in another order than the caller's dict.
        let mut has_named = false;
        leaves.enumerate().filter(|&(_, is_leaf)| !is_leaf).any(|(index, _)| {
            is_rebound(index) || index >= positional && (may_lose_named || std::mem::replace(&mut has_named, true))
        })
    }

    /// Whether an instruction of a generator is in a `try` or `with`, or delegates. The handler
    /// that every generator has, for StopIteration, does not count.
    pub fn is_protected(&self, pc: Pc) -> bool {
        self[pc].handler.is_some_and(|handler| {
            self[handler.target].op != Op::Operation(Operation::Intrinsic(INTRINSIC_STOPITERATION_ERROR))
        })
    }

    /// Whether all that it yields are displays of two items.
    pub fn yields_pairs(&self) -> bool {
        let is_fine = |pair: &[Instruction]| {
            !matches!(pair[1].op, Op::Yield { .. })
                || !pair[1].is_label && pair[0].op == Op::Operation(Operation::BuildTuple(2))
        };
        self.instructions.windows(2).all(is_fine)
    }

    pub fn loop_at(&self, header: Pc) -> Option<&Loop> {
        self.loops.binary_search_by_key(&header, |found| found.header).ok().map(|index| &self.loops[index])
    }
}

impl std::ops::Index<Pc> for Bytecode {
    type Output = Instruction;

    #[inline(always)]
    fn index(&self, pc: Pc) -> &Instruction {
        &self.instructions[pc as usize]
    }
}

impl std::fmt::Display for Op {
    /// Names and simple constants are shown, and no addresses.
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Op::Operation(operation) => write!(f, "{operation:?}"),
            op => write!(f, "{op:?}"),
        }
    }
}
