//! The special methods written in Python that backedge calls itself, to profile and inline them.

use std::cell::OnceCell;

use backedge_runtime::class::Attribute;
use backedge_runtime::{Global, Object, Owned, Type, name, types};

use super::Code;
use crate::bytecode::{Binary, Comparison, Operation};

/// How the result of a callee gets back to the instruction that called it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Link {
    /// The operands are gone, and the result is pushed.
    Call,
    /// The operands are gone, and the result is dropped.
    Statement,
    /// The new instance is on the stack, and the result must be None.
    Initialize,
    /// Both operands are still there, in case the result is NotImplemented.
    Operator,
    /// The iterable is still there, and the result must be an iterator.
    Iterator,
    /// The callee steps the iterator of a `ForIter`, `Next` or `Send`.
    Step,
    /// The operands are gone, and the result is the answer to `in`, which may be inverted.
    Membership,
    /// The operands are gone, and the result must be a length.
    Length,
    /// The operand is gone, and the result must be a bool.
    Truth,
    /// As `Operator`, for an `__eq__` that stands in for `__ne__`.
    Unequal,
    /// The callee is a `__new__`. The operands are still there, in case the result needs an `__init__`.
    Construct,
    /// The callee is a `__get__`. The instance is still there, for an AttributeError to name.
    Descriptor,
    /// The result takes the place of the operand, and the instruction runs again.
    Again,
}

impl Link {
    pub fn keeps_operands(self) -> bool {
        matches!(self, Self::Operator | Self::Unequal | Self::Iterator | Self::Construct | Self::Descriptor)
    }

    /// Whether CPython holds the operands until the callee returns, although they are gone here.
    pub fn is_held_by_caller(self) -> bool {
        matches!(self, Self::Statement | Self::Membership | Self::Length | Self::Truth)
    }
}

/// A Python function that carries out an operation.
pub struct Special {
    pub function: Object,
    pub link: Link,
    /// The operands that are its arguments, receiver first.
    pub arguments: &'static [usize],
    /// For a `__get__`: the descriptor, which comes before those, and the class, which comes after.
    pub descriptor: Option<(Object, Type)>,
}

/// The names of an operator's method, of its in-place method and of its reflected one.
pub fn operator_names(op: Binary) -> [Object; 3] {
    static NAMES: Global<[OnceCell<[Object; 3]>; 13]> = Global::new([const { OnceCell::new() }; 13]);
    let name = |prefix| Owned::name_of(&format!("__{prefix}{}__", op.stem()));
    *NAMES[op as usize].get_or_init(|| ["", "i", "r"].map(name))
}

pub fn comparison_names() -> [Object; 6] {
    [name!(c"__lt__"), name!(c"__le__"), name!(c"__eq__"), name!(c"__ne__"), name!(c"__gt__"), name!(c"__ge__")]
}

fn is_int_or_float(class: Type) -> bool {
    class == types::int() || class == types::float()
}

/// The method that an operator tries first, and its arguments. All that it could try next is `remaining_methods`.
fn operator_method(op: Binary, in_place: bool, [left, right]: [Type; 2]) -> Option<(Object, &'static [usize])> {
    let ([plain, own, reflected], (adds, multiplies)) =
        (operator_names(op), (op == Binary::Add, op == Binary::Multiply));
    let is_simple = |class: Type| is_int_or_float(class) || class.has_plain_operators(adds, multiplies);
    let are_functions =
        [left.lookup(plain), right.lookup(reflected)].into_iter().flatten().all(|it| it.ty().binds_as_method());
    (op != Binary::Power && is_simple(left) && is_simple(right) && are_functions).then_some(())?;
    if is_int_or_float(left) {
        return Some((right.python_method(reflected)?, &[1, 0]));
    }
    let first = if in_place && left.lookup(own).is_some() { own } else { plain };
    Some((left.python_method(first).filter(|_| right == left || !right.is_subtype(left))?, &[0, 1]))
}

/// What an operator tries after that method has returned NotImplemented: each method, and whether it is reflected.
pub fn remaining_methods(op: Binary, in_place: bool, [left, right]: [Type; 2]) -> impl Iterator<Item = (Object, bool)> {
    let [plain, own, reflected] = operator_names(op);
    let candidates = [
        (left, plain, in_place && left.lookup(own).is_some()),
        (right, reflected, right != left && !is_int_or_float(left)),
    ];
    candidates
        .into_iter()
        .filter(|it| it.2)
        .filter_map(move |(class, name, _)| Some((class.lookup(name)?, name == reflected)))
}

impl Special {
    /// The builtins that do no more than call a method of their argument.
    pub const BUILTINS: [&str; 3] = ["len", "abs", "round"];

    /// The operand whose type decides what `operation` does.
    #[inline(always)]
    pub fn receiver(operation: Operation) -> Option<usize> {
        use Operation::*;
        match operation {
            Binary(..) | Compare(..) | Negate | ToBool | LoadItem | LoadAttribute(_) | GetIter => Some(0),
            StoreItem | StoreAttribute(_) | Contains(_) => Some(1),
            _ => None,
        }
    }

    /// The method for a receiver of type `class`. Operators ask for the type of the other operand.
    #[inline]
    pub fn of(operation: Operation, class: Type, other: impl FnOnce() -> Option<Type>) -> Option<Self> {
        let is_binary = matches!(operation, Operation::Binary(..));
        if class.is_permanent() && !(is_binary && is_int_or_float(class)) {
            return None;
        }
        let other = if is_binary || matches!(operation, Operation::Compare(..)) { other()? } else { class };
        (!(class.is_permanent() && other.is_permanent())).then(|| Self::find(operation, class, other))?
    }

    /// The method that the builtin of this name calls on its one argument, unless that could let go of it.
    pub fn of_builtin(name: &str, class: Type) -> Option<(Object, Link)> {
        let methods =
            [(name!(c"__len__"), Link::Length), (name!(c"__abs__"), Link::Call), (name!(c"__round__"), Link::Call)];
        let (method, link) = methods[Self::BUILTINS.iter().position(|&known| known == name)?];
        let function = class.python_method(method)?;
        (!Code::of_function(function)?.bytecode.may_drop([false].into_iter(), 0)).then_some((function, link))
    }

    fn find(operation: Operation, class: Type, other: Type) -> Option<Self> {
        let (function, link, arguments): (_, _, &[usize]) = match operation {
            Operation::Binary(op, in_place) => {
                let (method, arguments) = operator_method(op, in_place, [class, other])?;
                (method, Link::Operator, arguments)
            }
            // A subclass on the right has the first say.
            Operation::Compare(..) if other != class && other.is_subtype(class) => return None,
            Operation::Compare(Comparison::NotEqual, _) if class.inherits(types::object(), name!(c"__ne__")) => {
                (class.python_method(name!(c"__eq__"))?, Link::Unequal, &[0, 1])
            }
            Operation::ToBool if class.lookup(name!(c"__bool__")).is_none() => {
                (class.python_method(name!(c"__len__"))?, Link::Length, &[0])
            }
            Operation::ToBool => (class.python_method(name!(c"__bool__"))?, Link::Truth, &[0]),
            Operation::Compare(op, _) => {
                (class.python_method(comparison_names()[op as usize])?, Link::Operator, &[0, 1])
            }
            Operation::Negate => (class.python_method(name!(c"__neg__"))?, Link::Call, &[0]),
            Operation::LoadItem => (class.python_method(name!(c"__getitem__"))?, Link::Call, &[0, 1]),
            Operation::StoreItem => (class.python_method(name!(c"__setitem__"))?, Link::Statement, &[1, 2, 0]),
            Operation::Contains(_) => (class.python_method(name!(c"__contains__"))?, Link::Membership, &[1, 0]),
            Operation::GetIter => (class.python_method(name!(c"__iter__"))?, Link::Iterator, &[0]),
            Operation::LoadAttribute(name) | Operation::StoreAttribute(name) if class.lookup(name).is_none() => {
                return None;
            }
            Operation::LoadAttribute(name) => match class.attribute(name, false)? {
                Attribute::Property(getter, _) => (getter?, Link::Call, &[0]),
                Attribute::Descriptor(descriptor, function) => {
                    return Some(Self {
                        function,
                        link: Link::Descriptor,
                        arguments: &[0],
                        descriptor: Some((descriptor, class)),
                    });
                }
                _ => return None,
            },
            Operation::StoreAttribute(name)
                if let Some(Attribute::Property(_, setter)) = class.attribute(name, true) =>
            {
                (setter?, Link::Statement, &[1, 0])
            }
            _ => return None,
        };
        Some(Self { function, link, arguments, descriptor: None })
    }
}
