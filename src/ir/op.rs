//! The operations, and what passes may ask about them.

use super::{Block, Memory};
use crate::bytecode::Comparison;

/// How a value is held in a register.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Rep {
    Nothing,
    Word,
    Float,
    Flag,
    /// A pointer to an object, or to one of the two markers. Never null.
    Object,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum IntOp {
    Add,
    Subtract,
    Multiply,
    And,
    Or,
    Xor,
    ShiftLeft,
    ShiftRight,
    ShiftRightUnsigned,
    Divide,
    Remainder,
    DivideUnsigned,
    RemainderUnsigned,
    /// Unsigned, for operands below 2^32, which the processor divides faster.
    DivideNarrow,
    RemainderNarrow,
    MultiplyHighUnsigned,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum FloatOp {
    Add,
    Subtract,
    Multiply,
    Divide,
    /// The product of the first two plus the third, rounded once.
    MultiplyAdd,
    Negate,
    Abs,
    Sqrt,
    Floor,
    Ceil,
    Nearest,
    /// Rounds to single precision.
    Narrow,
}

/// A comparison of two words or pointers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Condition {
    Signed(Comparison),
    Unsigned(Comparison),
}

/// A field that is not a reference.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Width {
    /// An integer of this many bytes.
    Signed(u8),
    Unsigned(u8),
    Float(u8),
}

impl Width {
    pub const WORD: Self = Self::Signed(8);
    pub const BYTE: Self = Self::Unsigned(1);
}

/// How a field holds a reference.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Cell {
    /// As a frame's slot does, with a bit for references that are not counted.
    pub tagged: bool,
    /// Null, in the field, is the `unbound` marker in registers.
    pub nullable: bool,
}

impl Cell {
    pub const PLAIN: Self = Self { tagged: false, nullable: false };
}

/// A field, relative to an op's first operand.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Place {
    pub offset: i32,
    pub memory: Memory,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum NumberKind {
    /// An int that fits in one digit.
    Compact,
    Signed,
    Unsigned,
    Float,
}

/// Which objects an `Unbox` accepts, beyond their being ints or floats; and which a `Box` may have to make.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Unboxing {
    pub kind: NumberKind,
    pub non_negative: bool,
}

/// What is known of the object that a `StoreNumber` replaces.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Overwritten {
    pub has_same_class: bool,
    pub is_seldom_shared: bool,
}

/// Which operands' references a helper takes over.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Consumes {
    Nothing,
    Operand(u8),
    Array,
    /// Those in the array of a function with no frame, but for the first two.
    Parameters,
}

/// A helper, and its effects.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Callee {
    pub name: &'static str,
    /// If this is null, the last operand is the address.
    pub address: usize,
    /// An object is a new reference. If it is null, the call's exit is taken, if it has one.
    pub result: Rep,
    /// Whether null is given as the `unbound` marker.
    pub nullable: bool,
    /// If set, this many operands are passed as one array, before the others.
    pub array: Option<u16>,
    pub consumes: Consumes,
    /// If set, the result depends only on the operands and on this memory.
    pub reads: Option<Memory>,
    pub writes: Memory,
}

impl Callee {
    pub const fn new(name: &'static str, address: usize, result: Rep) -> Self {
        Self {
            name,
            address,
            result,
            nullable: false,
            array: None,
            consumes: Consumes::Nothing,
            reads: None,
            writes: Memory::NONE,
        }
    }

    pub fn reading(self, memory: Memory) -> Self {
        Self { reads: Some(memory), ..self }
    }

    pub fn writing(self, writes: Memory) -> Self {
        Self { writes, ..self }
    }

    pub fn with_array(self, len: usize) -> Self {
        Self { array: Some(len as u16), ..self }
    }

    pub fn consuming(self, consumes: Consumes) -> Self {
        Self { consumes, ..self }
    }

    pub fn nullable(self) -> Self {
        Self { nullable: true, ..self }
    }
}

/// Who holds the reference to an object that an op produces.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ownership {
    /// Nobody needs to.
    Immortal,
    /// The native code does.
    Owned,
    /// A field in this memory does, of the op's second operand if it has one that is an object.
    Borrowed(Memory),
    /// Whoever holds the references to its operands.
    Inherited,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Op {
    Param(Rep),
    Word(i64),
    /// The bits of a float.
    Float(u64),
    Flag(bool),
    Immortal(usize),
    /// An object that stays alive until Python code runs.
    Constant(usize),
    /// An object that outlives the native code.
    Lasting(usize),
    StackPointer,
    /// Wraps. An object counts as its address.
    Int(IntOp),
    /// A word plus this. It is worked out at each use, so that it needs no register of its own.
    Offset(i32),
    /// Exits if the signed result does not fit.
    Checked(IntOp),
    Compare(Condition),
    FloatOp(FloatOp),
    FloatCompare(Comparison),
    IntToFloat,
    /// Truncates a float that is known to fit.
    FloatToInt,
    /// The bits of a float but its sign, times two. As unsigned words they are in order, with NaNs last.
    Magnitude,
    FlagToInt,
    Not,
    And,
    Or,
    /// A flag, and the values for true and false.
    Select(Rep),
    /// The same object under a new name, which may be counted without the old one being so.
    Alias,
    /// The object at this address, whose reference the caller has handed over.
    Adopt,
    /// The immortal object at this address.
    AsImmortal,
    Load(Place, Width),
    Store(Place, Width),
    /// An address, and the object that the field is in, unless that is kept alive anyway.
    LoadObject(Place, Cell),
    /// An address, and a reference for a field that holds nothing.
    Put(Place, Cell),
    /// An address, and a reference to swap for the field's.
    Exchange(Place, Cell),
    /// An address, the object that it is in (or the address again), a number, and perhaps its box.
    /// The field holds nothing that could run code, and its box is reused if nobody else has it.
    StoreNumber(Place, Cell, Unboxing, Overwritten),
    /// A list. Makes room for one more item, or exits.
    Reserve,
    /// A list that has room, and a reference to append to it.
    Append,
    /// A number, and perhaps its box or the `unboxed` marker.
    Box(Unboxing),
    /// An int or float. Exits if it is not of this kind.
    Unbox(Unboxing),
    /// A number, and any object or the `unboxed` marker. Exits if the object is not of this kind.
    UnboxUnsure(Unboxing),
    Call(Callee),
    /// Exits unless the flag is this.
    Guard(bool),
    /// Exits unless one of the flags is true, as the first nearly always is.
    GuardAny,
    /// Marks the start of a loop's header. Its exit is never taken, and only lends its state.
    Header,
    /// The thread. Exits if it has been asked to stop.
    Poll,
    /// The thread, and any objects that must live until here. Exits as `Poll` does, or if the region is no longer valid.
    Recheck,
    /// Marks where Python lets go of a reference. Its exit is taken if that would run code, and
    /// then lets go of it and of any further operands, in order.
    Drop,
    Retain,
    /// What is left of a `Drop` that gives up a counted reference.
    Release,
    Jump(Block),
    Branch(Block, Block),
    Leave,
    /// Returns a reference, with these bits added to it.
    Return(u8),
}

impl Op {
    pub fn rep(self) -> Rep {
        use Op::*;
        match self {
            Param(rep) | Select(rep) | Call(Callee { result: rep, .. }) => rep,
            Float(_) | FloatOp(_) | IntToFloat | Load(_, Width::Float(_)) => Rep::Float,
            Unbox(unboxing) | UnboxUnsure(unboxing) if unboxing.kind == NumberKind::Float => Rep::Float,
            Word(_) | StackPointer | Int(_) | Offset(_) | Checked(_) | FloatToInt | Magnitude | FlagToInt
            | Load(..) | Unbox(_) | UnboxUnsure(_) => Rep::Word,
            Flag(_) | Compare(_) | FloatCompare(_) | Not | And | Or => Rep::Flag,
            Immortal(_) | Constant(_) | Lasting(_) | Alias | Adopt | AsImmortal | LoadObject(..) | Exchange(..)
            | StoreNumber(..) | Box(_) => Rep::Object,
            Store(..) | Put(..) | Reserve | Append | Guard(_) | GuardAny | Header | Poll | Recheck | Drop | Retain
            | Release | Jump(_) | Branch(..) | Leave | Return(_) => Rep::Nothing,
        }
    }

    /// The memory that the op depends on, if a second one with the same operands adds nothing.
    pub fn reads(self) -> Option<Memory> {
        use Op::*;
        match self {
            StackPointer | Word(_) | Float(_) | Flag(_) | Immortal(_) | Lasting(_) | Int(_) | Offset(_)
            | Checked(_) | Compare(_) | FloatOp(_) | FloatCompare(_) | IntToFloat | FloatToInt | Magnitude
            | FlagToInt | Not | And | Or | Select(_) | AsImmortal | Unbox(_) | UnboxUnsure(_) | Guard(_) | GuardAny => {
                Some(Memory::NONE)
            }
            Constant(_) => Some(Memory::SLOW),
            Load(place, _) | LoadObject(place, _) => Some(place.memory),
            Call(callee) => callee.reads,
            Param(_) | Alias | Adopt | Store(..) | Put(..) | Exchange(..) | StoreNumber(..) | Reserve | Append
            | Box(_) | Header | Poll | Recheck | Drop | Retain | Release | Jump(_) | Branch(..) | Leave | Return(_) => {
                None
            }
        }
    }

    pub fn writes(self) -> Memory {
        match self {
            Op::Store(place, _) | Op::Put(place, _) | Op::Exchange(place, _) | Op::StoreNumber(place, ..) => {
                place.memory
            }
            // An item past the end was never loaded, so only the shape changes.
            Op::Reserve | Op::Append => Memory::LIST_SHAPE,
            Op::Call(callee) => callee.writes,
            _ => Memory::NONE,
        }
    }

    /// The memory whose references the op may give up.
    pub fn releases(self) -> Memory {
        match self {
            Op::Exchange(place, _) | Op::StoreNumber(place, ..) => place.memory,
            // A write through `f_locals` keeps the old value alive until the frame ends. A new shape alone drops nothing.
            Op::Call(callee) if callee.writes == Memory::TABLE_SHAPE => Memory::NONE,
            Op::Call(callee) => callee.writes - Memory::FRAME,
            _ => Memory::NONE,
        }
    }

    /// Whether the op may be deleted when nothing uses its value.
    pub fn is_removable(self) -> bool {
        matches!(self, Op::Param(_) | Op::Alias | Op::Box(_))
            || self.reads().is_some()
                && !matches!(self, Op::Guard(_) | Op::GuardAny | Op::Checked(_) | Op::Unbox(_) | Op::UnboxUnsure(_))
    }

    pub fn ownership(self) -> Ownership {
        match self {
            Op::Constant(_) => Ownership::Borrowed(Memory::SLOW),
            Op::Lasting(_) => Ownership::Borrowed(Memory::NONE),
            Op::LoadObject(place, _) | Op::StoreNumber(place, ..) => Ownership::Borrowed(place.memory),
            Op::Param(_) | Op::Alias | Op::Select(_) => Ownership::Inherited,
            Op::Adopt | Op::Exchange(..) | Op::Box(_) | Op::Call(_) => Ownership::Owned,
            _ => Ownership::Immortal,
        }
    }

    /// Whether the op takes over the reference that is its operand `index`.
    pub fn consumes(self, index: usize) -> bool {
        match self {
            Op::Put(..) | Op::Exchange(..) | Op::Append => index == 1,
            Op::Return(_) => true,
            Op::Call(Callee { consumes: Consumes::Operand(consumed), .. }) => index == usize::from(consumed),
            Op::Call(Callee { consumes: Consumes::Array, array: Some(len), .. }) => index < usize::from(len),
            Op::Call(Callee { consumes: Consumes::Parameters, array: Some(len), .. }) => {
                (2..len.into()).contains(&index)
            }
            _ => false,
        }
    }

    /// Whether the object that the op gives could be the `unbound` marker.
    pub fn may_be_unbound(self) -> bool {
        match self {
            Op::LoadObject(_, cell) | Op::Exchange(_, cell) => cell.nullable,
            Op::Call(callee) => callee.nullable,
            op => !matches!(op, Op::Adopt | Op::Constant(_) | Op::Lasting(_) | Op::AsImmortal | Op::StoreNumber(..)),
        }
    }

    pub fn is_constant(self) -> bool {
        matches!(self, Op::Word(_) | Op::Float(_) | Op::Flag(_) | Op::Immortal(_) | Op::Constant(_) | Op::Lasting(_))
    }

    pub fn is_terminator(self) -> bool {
        matches!(self, Op::Jump(_) | Op::Branch(..) | Op::Leave | Op::Return(_))
    }
}
