//! The instructions whose whole meaning is one helper: operands in, at most one result out.

use backedge_runtime::Object;
use backedge_runtime::ops::{self, Helper};

/// The operators of `BINARY_OP`, in CPython's order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Binary {
    Add,
    And,
    FloorDivide,
    LeftShift,
    MatrixMultiply,
    Multiply,
    Modulo,
    Or,
    Power,
    RightShift,
    Subtract,
    Divide,
    Xor,
}

impl Binary {
    const ALL: [(Self, &str, &str); 13] = [
        (Self::Add, "+", "add"),
        (Self::And, "&", "and"),
        (Self::FloorDivide, "//", "floordiv"),
        (Self::LeftShift, "<<", "lshift"),
        (Self::MatrixMultiply, "@", "matmul"),
        (Self::Multiply, "*", "mul"),
        (Self::Modulo, "%", "mod"),
        (Self::Or, "|", "or"),
        (Self::Power, "**", "pow"),
        (Self::RightShift, ">>", "rshift"),
        (Self::Subtract, "-", "sub"),
        (Self::Divide, "/", "truediv"),
        (Self::Xor, "^", "xor"),
    ];

    pub fn symbol(self) -> &'static str {
        Self::ALL[self as usize].1
    }

    /// The name of its special method, without the underscores.
    pub fn stem(self) -> &'static str {
        Self::ALL[self as usize].2
    }

    pub fn named(stem: &str) -> Option<Self> {
        Self::ALL.iter().find(|known| known.2 == stem).map(|known| known.0)
    }
}

/// The operators of `COMPARE_OP`, in CPython's order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Comparison {
    Less,
    LessOrEqual,
    Equal,
    NotEqual,
    Greater,
    GreaterOrEqual,
}

impl Comparison {
    pub const ALL: [Self; 6] =
        [Self::Less, Self::LessOrEqual, Self::Equal, Self::NotEqual, Self::Greater, Self::GreaterOrEqual];

    /// The comparison that gives the same answer with the operands exchanged.
    pub fn swapped(self) -> Self {
        Self::ALL[[4, 5, 2, 3, 0, 1][self as usize]]
    }

    /// The opposite comparison, for values that are totally ordered.
    pub fn negated(self) -> Self {
        Self::ALL[5 - self as usize]
    }

    pub fn holds(self, order: std::cmp::Ordering) -> bool {
        [order.is_lt(), order.is_le(), order.is_eq(), order.is_ne(), order.is_gt(), order.is_ge()][self as usize]
    }
}

/// How an operation uses the stack, and which helper carries it out.
#[derive(Clone, Copy)]
pub struct Signature {
    pub helper: Helper,
    pub immediate: usize,
    /// The entries on top of the stack that are its operands.
    pub operands: u32,
    /// How many of those, from the deepest, stay there.
    pub kept: u32,
    /// A container, this far below the operands, that is passed before them.
    pub container: Option<u32>,
    pub has_result: bool,
    /// What it does, for the report.
    pub description: &'static str,
}

macro_rules! operations {
    ($($name:ident $(($($field:ident: $type:ty),*))? => $description:literal, $helper:expr, $immediate:expr,
       $operands:expr $(, kept $kept:literal)? $(, into $container:ident)? => $results:literal;)*) => {
        #[derive(Clone, Copy, Debug, PartialEq)]
        pub enum Operation {
            $($name $(($($type),*))?,)*
        }

        impl Operation {
            #[inline(always)]
            pub fn signature(self) -> Signature {
                match self {
                    $(Self::$name $(($($field),*))? => Signature {
                        helper: $helper,
                        immediate: $immediate as usize,
                        operands: $operands,
                        kept: 0 $(+ $kept)?,
                        container: None $(.or(Some($container)))?,
                        has_result: $results == 1,
                        description: $description,
                    },)*
                }
            }
        }
    };
}

fn at(name: Object) -> usize {
    name.address().0
}

const IN_PLACE: usize = Binary::ALL.len();

operations! {
    Binary(op: Binary, in_place: bool) => "arithmetic", ops::binary, op as usize + usize::from(in_place) * IN_PLACE, 2 => 1;
    Negate => "negation", ops::negate, 0, 1 => 1;
    Invert => "inversion", ops::invert, 0, 1 => 1;
    ToBool => "a truth test", ops::to_bool, 0, 1 => 1;
    Not => "`not`", ops::not, 0, 1 => 1;
    Is(inverted: bool) => "`is`", ops::is, inverted, 2 => 1;
    Compare(op: Comparison, to_bool: bool) => "a comparison", if to_bool { ops::compare_to_bool } else { ops::compare }, op, 2 => 1;
    Contains(inverted: bool) => "`in`", ops::contains, inverted, 2 => 1;
    LoadItem => "reading an item", ops::binary, 2 * IN_PLACE, 2 => 1;
    StoreItem => "storing an item", ops::store_item, 0, 3 => 0;
    DeleteItem => "deleting an item", ops::delete_item, 0, 2 => 0;
    LoadSlice => "slicing", ops::load_slice, 0, 3 => 1;
    StoreSlice => "storing a slice", ops::store_slice, 0, 4 => 0;
    LoadAttribute(name: Object) => "reading an attribute", ops::load_attribute, at(name), 1 => 1;
    StoreAttribute(name: Object) => "storing an attribute", ops::store_attribute, at(name), 2 => 0;
    DeleteAttribute(name: Object) => "deleting an attribute", ops::delete_attribute, at(name), 1 => 0;
    LoadSuperAttribute(name: Object, explicit: bool) => "`super()`",
        if explicit { ops::load_explicit_super_attribute } else { ops::load_super_attribute }, at(name), 3 => 1;
    LoadGlobal(name: Object) => "reading a global", ops::load_global, at(name), 0 => 1;
    StoreGlobal(name: Object) => "storing a global", ops::store_global, at(name), 1 => 0;
    LoadName(name: Object) => "reading a name", ops::load_name, at(name), 0 => 1;
    StoreName(name: Object) => "storing a name", ops::store_name, at(name), 1 => 0;
    DeleteName(name: Object) => "deleting a name", ops::delete_name, at(name), 0 => 0;
    BuildTuple(count: u32) => "making a tuple", ops::build_tuple, count, count => 1;
    BuildList(count: u32) => "making a list", ops::build_list, count, count => 1;
    BuildSet(count: u32) => "making a set", ops::build_set, count, count => 1;
    BuildDict(pairs: u32) => "making a dict", ops::build_dict, pairs, 2 * pairs => 1;
    BuildSlice(count: u32) => "making a slice", ops::build_slice, count, count => 1;
    BuildString(count: u32) => "joining an f-string", ops::build_string, count, count => 1;
    Format => "formatting", ops::format, 0, 1 => 1;
    FormatWithSpec => "formatting", ops::format_with_spec, 0, 2 => 1;
    Convert(how: u32) => "formatting", ops::convert, how, 1 => 1;
    ListAppend(depth: u32) => "appending", ops::list_append, 0, 1, into depth => 0;
    ListExtend(depth: u32) => "`*` in a list", ops::list_extend, 0, 1, into depth => 0;
    SetAdd(depth: u32) => "adding to a set", ops::set_add, 0, 1, into depth => 0;
    SetUpdate(depth: u32) => "`*` in a set", ops::set_update, 0, 1, into depth => 0;
    DictAdd(depth: u32) => "adding to a dict", ops::dict_add, 0, 2, into depth => 0;
    DictUpdate(depth: u32) => "`**` in a dict", ops::dict_update, 0, 1, into depth => 0;
    GetIter => "starting to iterate", ops::get_iter, 0, 1 => 1;
    GetLen => "`match`", ops::get_len, 0, 1, kept 1 => 1;
    Intrinsic(index: u32) => "an intrinsic", ops::intrinsic, index, 1 => 1;
    MakeFunction => "making a function", ops::make_function, 0, 1 => 1;
    SetFunctionAttribute(which: u32) => "making a function", ops::set_function_attribute, which, 2 => 1;
    MatchSequence => "`match`", ops::match_sequence, 0, 1, kept 1 => 1;
    MatchMapping => "`match`", ops::match_mapping, 0, 1, kept 1 => 1;
    MatchKeys => "`match`", ops::match_keys, 0, 2, kept 2 => 1;
    MatchClass(count: u32) => "`match`", ops::match_class, count, 3 => 1;
    ExceptionMatches => "`except`", ops::exception_matches, 0, 2, kept 1 => 1;
    BeginHandling => "`except`", ops::begin_handling, 0, 1, kept 1 => 1;
    EndHandling => "`except`", ops::end_handling, 0, 1 => 0;
}

impl Operation {
    /// The operation of a `BINARY_OP` with this argument.
    pub(super) fn binary(argument: usize) -> Self {
        if argument == 2 * IN_PLACE {
            Self::LoadItem
        } else {
            Self::Binary(Binary::ALL[argument % IN_PLACE].0, argument >= IN_PLACE)
        }
    }
}
