//! What the builder knows about one Python value.

use backedge_runtime::layout::{SMALL_INT_MAX, SMALL_INT_MIN};
use backedge_runtime::numbers::COMPACT_MAX;
use backedge_runtime::{Object, Type, types};
use smallvec::SmallVec;

use crate::ir::{Kind, NumberKind, Unboxing, Value};

/// The least and greatest value of an int. Arithmetic on bounds saturates.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Range(pub i128, pub i128);

impl Range {
    pub const SIGNED: Self = Self(i64::MIN as i128, i64::MAX as i128);
    pub const UNSIGNED: Self = Self(0, u64::MAX as i128);
    pub const COMPACT: Self = Self(-COMPACT_MAX as i128, COMPACT_MAX as i128);
    /// The ints of which CPython has one object each.
    pub const SMALL: Self = Self(SMALL_INT_MIN as i128, SMALL_INT_MAX as i128);
    /// The ints that a float holds exactly.
    pub const EXACT: Self = Self(-(1 << 53), 1 << 53);
    /// The length of anything that fits in memory.
    pub const LENGTH: Self = Self(0, 1 << 56);
    pub const NATURAL: Self = Self(0, i128::MAX);
    pub const POSITIVE: Self = Self(1, i128::MAX);
    pub const BYTE: Self = Self(0, 255);

    pub fn within(self, other: Self) -> bool {
        other.0 <= self.0 && self.1 <= other.1
    }

    pub fn hull(self, other: Self) -> Self {
        Self(self.0.min(other.0), self.1.max(other.1))
    }

    /// The common part. A path on which there is none never runs, so any answer will do there.
    pub fn meet(self, other: Self) -> Self {
        Some(Self(self.0.max(other.0), self.1.min(other.1))).filter(|common| common.0 <= common.1).unwrap_or(self)
    }

    pub fn constant(self) -> Option<i128> {
        (self.0 == self.1).then_some(self.0)
    }

    /// Whether one word holds every value, read either as signed or as unsigned.
    pub fn fits_word(self) -> bool {
        self.within(Self::SIGNED) || self.within(Self::UNSIGNED)
    }

    /// Grows to cover `other` in a few large steps, so that loops settle quickly.
    pub fn widen(self, other: Self) -> Self {
        let low = [self.0, 0, i64::MIN.into()].into_iter().find(|&low| low <= self.0.min(other.0));
        // What grows by little is a counter, and would not stop at 32 bits.
        let middle = if other.1.saturating_sub(self.1) <= 64 { self.1 } else { u32::MAX.into() };
        let high =
            [self.1, middle, i64::MAX.into(), u64::MAX.into()].into_iter().find(|&high| high >= self.1.max(other.1));
        Self(low.unwrap_or(i128::MIN), high.unwrap_or(i128::MAX))
    }
}

/// The facts about an object. A `class` that is not permanent is only a hint, which needs a guard.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Known {
    pub class: Option<Type>,
    pub constant: Option<Object>,
    /// Whether it may be the `unbound` marker.
    pub nullable: bool,
    /// Whether freeing it runs no code.
    pub leaf: bool,
}

impl Known {
    pub const ANYTHING: Self = Self { class: None, constant: None, nullable: false, leaf: false };
    pub const NULLABLE: Self = Self { nullable: true, ..Self::ANYTHING };
    pub const LEAF: Self = Self { leaf: true, ..Self::ANYTHING };

    pub fn of(class: Type) -> Self {
        Self { class: Some(class), leaf: class.is_leaf(), ..Self::ANYTHING }
    }
}

/// The object that stands for a number.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Boxed {
    No,
    Yes(Value),
    /// Its object, or the `unboxed` marker.
    Maybe(Value),
    /// The `unboxed` marker; or else the value is this object, of any type, and not the number.
    Unsure {
        object: Value,
        leaf: bool,
    },
}

impl Boxed {
    pub fn value(self) -> Option<Value> {
        match self {
            Self::No => None,
            Self::Yes(object) | Self::Maybe(object) | Self::Unsure { object, .. } => Some(object),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Number {
    pub raw: Value,
    /// Equal for the copies of one Python object.
    pub id: u32,
    /// `None` for a float.
    pub range: Option<Range>,
    pub boxed: Boxed,
}

impl Number {
    pub fn is_sure(self) -> bool {
        !matches!(self.boxed, Boxed::Unsure { .. })
    }

    pub fn class(self) -> Type {
        if self.range.is_some() { types::int() } else { types::float() }
    }

    pub fn kind(self) -> NumberKind {
        match self.range {
            None => NumberKind::Float,
            Some(range) if range.within(Range::COMPACT) => NumberKind::Compact,
            Some(range) if range.within(Range::SIGNED) => NumberKind::Signed,
            Some(_) => NumberKind::Unsigned,
        }
    }

    pub fn boxing(self) -> Unboxing {
        Unboxing { kind: self.kind(), non_negative: self.range.is_some_and(|range| range.0 >= 0) }
    }
}

/// An int in a word, apart from any Python object.
#[derive(Clone, Copy, Debug)]
pub struct Int {
    pub raw: Value,
    pub range: Range,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Val {
    Null,
    Object(Value, Known),
    Number(Number),
    Bool(Value),
    /// An index into the state's virtual objects.
    Virtual(usize),
}

impl Val {
    pub fn constant(self) -> Option<Object> {
        if let Self::Object(_, known) = self { known.constant } else { None }
    }

    /// Whether it is an int or a bool in a register.
    pub fn int(self) -> Option<Int> {
        match self {
            Self::Number(number) if number.is_sure() => Some(Int { raw: number.raw, range: number.range? }),
            _ => None,
        }
    }

    /// The object that the value holds a reference to, and whether that is a leaf. A number's box
    /// does not count: nobody can tell when it dies.
    pub fn reference(self) -> Option<(Value, bool)> {
        match self {
            Self::Object(object, known) => Some((object, known.leaf)),
            Self::Number(Number { boxed: Boxed::Unsure { object, leaf }, .. }) => Some((object, leaf)),
            _ => None,
        }
    }

    pub fn is_leaf(self) -> bool {
        !matches!(self, Self::Virtual(_)) && self.reference().is_none_or(|(_, leaf)| leaf)
    }
}

/// An object that has not been allocated.
#[derive(Clone, Debug, PartialEq)]
pub struct Virtual {
    pub kind: Kind,
    pub class: Type,
    pub fields: SmallVec<Val, 3>,
    /// The object, once it has had to be made after all.
    pub real: Option<Value>,
}

impl Virtual {
    /// Whether `class` only stands for a family, of which the real object's class is one.
    pub fn is_approximate(&self) -> bool {
        self.class == types::str_iterator() || matches!(self.kind, Kind::ArrayIterator(_))
    }

    /// What is known of it once it is real.
    pub fn known(&self) -> Known {
        if self.is_approximate() { Known::ANYTHING } else { Known::of(self.class) }
    }
}
