//! Exits are data: everything needed to make the frames true again.

use std::rc::Rc;

use backedge_runtime::arrays::{Description, Element};
use backedge_runtime::{Address, Object, Type};
use smallvec::SmallVec;

use super::{NumberKind, StateId, Value};
use crate::bytecode::{Binary, Pc};
use crate::code::{Code, Link};

/// Why native code stops.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Reason {
    /// The region has run to its end.
    Finished,
    /// A signal, the collector, another thread or a tool needs attention, or an assumption broke.
    Interrupted,
    Raised,
    /// An exception goes where native code could not follow it.
    Propagated,
    ColdBranch,
    /// An inlined function does something that needs its frame.
    Rare,
    Type,
    Overflow,
    Value,
    Index,
    Key,
    Attribute,
    Callee,
    Finalizer,
    FrameExposed,
    Recursion,
    Unsupported,
    /// The loop can be entered only at every second iteration.
    OutOfStep,
    /// A function that is called with no frame has no native code just now.
    NotCompiled,
    /// Such a function has taken an exit. Its result will come back this way.
    Calling(Link),
}

impl Reason {
    /// Whether a better profile could avoid the exit.
    pub fn is_failure(self) -> bool {
        !matches!(
            self,
            Self::Finished
                | Self::Interrupted
                | Self::Propagated
                | Self::Recursion
                | Self::Unsupported
                | Self::OutOfStep
                | Self::Calling(_)
        )
    }

    pub fn describe(self) -> &'static str {
        match self {
            Self::Finished => "the loop ended",
            Self::Interrupted => "a signal, the collector, another thread or a rebound global needed attention",
            Self::Rare => "an inlined function took a rare path that needs a real frame",
            Self::Raised | Self::Propagated => "an exception was raised",
            Self::ColdBranch => "a branch was taken that the profile had not seen",
            Self::Type => "a value had a type that the profile had not seen",
            Self::Overflow => "an int outgrew the size that the profile had seen",
            Self::Value => "a value needed special treatment, such as a zero divisor",
            Self::Index => "an index was out of the range that the profile had seen",
            Self::Key => "a key was missing or needed Python code to compare",
            Self::Attribute => "an object's attributes were not laid out as before",
            Self::NotCompiled | Self::Calling(_) => "a function was called that had lost its native code",
            Self::Callee => "a different function was called",
            Self::Finalizer => "freeing an object had to run Python code",
            Self::FrameExposed => "the program looked at its own frame",
            Self::OutOfStep => "the loop was entered while its iterator's tuple was in use",
            Self::Recursion => "the recursion limit was near",
            Self::Unsupported => "an instruction was reached that only CPython runs",
        }
    }
}

/// An object that exists only as its fields until someone could see it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Kind {
    Tuple,
    /// The class, and the items.
    NamedTuple,
    /// The values of a dict that has these names as its keys, which some code keeps alive.
    Keywords(SmallVec<Object, 2>),
    /// The fields that `records::fields` lists.
    Record(Type),
    /// Start, stop and step.
    Range,
    /// The next value, stop and step.
    RangeIterator,
    /// The class, and the attributes at these offsets in the order in which they were set. What is at
    /// offset 0 is a real instance with no attributes, which is to get them.
    Instance(SmallVec<i32, 6>),
    /// The code, closure and defaults of a function with these globals.
    Function(Object),
    /// A tuple of the function and its code, then the locals and stack. `code` indexes the region's table of
    /// code. One that `is_adopted` has, instead of that tuple, the real generator, which is empty and marked as running meanwhile.
    Generator {
        code: usize,
        unit: u32,
        state: u8,
        is_adopted: bool,
    },
    /// The first of those fields alone, while the slots are in an inlined frame.
    RunningGenerator {
        is_adopted: bool,
    },
    /// The operands of an int operation whose result may need more than 64 bits.
    Wide(Binary),
    /// The real and imaginary part.
    Complex,
    /// The code point of a str of one character.
    Character,
    /// The value of a NumPy scalar.
    Scalar(Element),
    /// A NumPy array of two dimensions, and the index of a row.
    Row(Description),
    /// An index, and an array.
    ArrayIterator(Description),
    /// The arguments of an exception of this built-in class.
    Exception(Type),
}

impl Kind {
    /// Whether the first field is the object's class.
    pub fn starts_with_class(&self) -> bool {
        matches!(self, Self::Instance(_) | Self::NamedTuple)
    }

    /// Whether this is a real generator, which others may hold, and whose contents have been taken out.
    pub fn is_adopted(&self) -> bool {
        matches!(self, Self::Generator { is_adopted: true, .. } | Self::RunningGenerator { is_adopted: true })
    }

    /// Which field is a real object that has been emptied, and gets the other fields back.
    pub fn shell(&self) -> Option<usize> {
        match self {
            Self::Instance(offsets) => (offsets.first() == Some(&0)).then_some(1),
            _ => self.is_adopted().then_some(0),
        }
    }
}

/// One Python object of a frame state. Numbers index the state's values, or earlier items.
#[derive(Clone, Debug)]
pub enum Item {
    Null,
    /// An object, or the `unbound` marker.
    Object(u32),
    Bool(u32),
    /// `boxed` may be an object that stands for the number, or either marker.
    Number {
        kind: NumberKind,
        raw: u32,
        boxed: Option<u32>,
    },
    Virtual(Kind, SmallVec<u32, 4>),
}

/// Where a frame's slots go.
#[derive(Clone, Copy, Debug)]
pub enum Home {
    /// Into the region's own frame.
    Root,
    /// Into a new frame of this function.
    Function(u32),
    /// Into the frame of this generator, which is then marked as running.
    Generator(u32),
}

#[derive(Clone)]
pub struct FrameImage {
    pub code: Rc<Code>,
    pub pc: Pc,
    pub home: Home,
    /// How its result goes to the frame before it.
    pub link: Link,
    /// The locals that the frame does not already hold, and their items.
    pub locals: Vec<(u32, u32)>,
    /// The entries at the bottom of the stack that it does already hold.
    pub kept: u32,
    pub stack: Vec<u32>,
}

/// The program's state between two instructions. No visible effect lies between that point and a
/// guard that carries the state, since the interpreter would repeat it.
#[derive(Clone, Default)]
pub struct FrameState {
    pub items: Vec<Item>,
    /// Outermost first.
    pub frames: Vec<FrameImage>,
    /// The module variables that are out of date.
    pub globals: Vec<(Address, u32)>,
    /// Whether the innermost frame's instruction has raised, rather than being next to run.
    pub raising: bool,
    /// How many inlined frames are being shown, and have to make way for those that are rebuilt.
    pub shown: usize,
}

#[derive(Clone)]
pub struct Exit {
    pub state: StateId,
    pub reason: Reason,
    /// The instruction that is to blame, as an index into the region's list.
    pub site: u32,
    /// The references that native code holds here, to release once the frames are true.
    pub owned: Vec<Value>,
}
