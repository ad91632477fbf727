//! The special methods written in Python that backedge calls itself, to profile and inline them.

use std::cell::OnceCell;
use std::ffi::CString;

use backedge_runtime::class::Attribute;
use backedge_runtime::{Global, Object, Owned, Type, name, types};

use crate::bytecode::{Binary, Operation};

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
}

/// A Python function that carries out an operation.
pub struct Special {
    pub function: Object,
    pub link: Link,
    /// The operands that are its arguments, receiver first.
    pub arguments: &'static [usize],
}

/// The names of an operator's method and of its in-place method.
fn operator_names(op: Binary) -> [Object; 2] {
    static NAMES: Global<[OnceCell<[Object; 2]>; 13]> = Global::new([const { OnceCell::new() }; 13]);
    let name = |prefix| Owned::name(&CString::new(format!("__{prefix}{}__", op.stem())).expect("a name has no NUL"));
    *NAMES[op as usize].get_or_init(|| ["", "i"].map(name))
}

impl Special {
    /// The operand whose type decides what `operation` does.
    #[inline(always)]
    pub fn receiver(operation: Operation) -> Option<usize> {
        use Operation::*;
        match operation {
            Binary(..) | Compare(..) | Negate | LoadItem | LoadAttribute(_) | GetIter => Some(0),
            StoreItem | StoreAttribute(_) | Contains(_) => Some(1),
            _ => None,
        }
    }

    /// The method for a receiver of type `class`. Operators ask for the type of the other operand.
    pub fn of(operation: Operation, class: Type, other: impl FnOnce() -> Option<Type>) -> Option<Self> {
        let (function, link, arguments): (_, _, &[usize]) = match operation {
            Operation::Binary(op, in_place)
                if op != Binary::Power
                    && !class.has_sequence_operators(matches!(op, Binary::Add | Binary::Multiply)) =>
            {
                let [plain, own] = operator_names(op);
                let method = class.python_method(plain).filter(|_| !in_place || class.lookup(own).is_none())?;
                // With these operands nothing else is tried, before the method or after it.
                other().filter(|&other| other == class || other == types::int() || other == types::float())?;
                (method, Link::Operator, &[0, 1])
            }
            Operation::Compare(op, _) => {
                let names = [
                    name!(c"__lt__"),
                    name!(c"__le__"),
                    name!(c"__eq__"),
                    name!(c"__ne__"),
                    name!(c"__gt__"),
                    name!(c"__ge__"),
                ];
                (class.python_method(names[op as usize]).filter(|_| other() == Some(class))?, Link::Operator, &[0, 1])
            }
            Operation::Negate => (class.python_method(name!(c"__neg__"))?, Link::Call, &[0]),
            Operation::LoadItem => (class.python_method(name!(c"__getitem__"))?, Link::Call, &[0, 1]),
            Operation::StoreItem => (class.python_method(name!(c"__setitem__"))?, Link::Statement, &[1, 2, 0]),
            Operation::Contains(_) => (class.python_method(name!(c"__contains__"))?, Link::Membership, &[1, 0]),
            Operation::GetIter => (class.python_method(name!(c"__iter__"))?, Link::Iterator, &[0]),
            Operation::LoadAttribute(name) | Operation::StoreAttribute(name) if class.lookup(name).is_none() => {
                return None;
            }
            Operation::LoadAttribute(name)
                if let Some(Attribute::Property(getter, _)) = class.attribute(name, false) =>
            {
                (getter?, Link::Call, &[0])
            }
            Operation::StoreAttribute(name)
                if let Some(Attribute::Property(_, setter)) = class.attribute(name, true) =>
            {
                (setter?, Link::Statement, &[1, 0])
            }
            _ => return None,
        };
        Some(Self { function, link, arguments })
    }
}
