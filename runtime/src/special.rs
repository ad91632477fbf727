//! What CPython does after a special method of Python has returned.

use pyo3::ffi;

use crate::api::{self, status, truth};
use crate::layout::*;
use crate::{Object, Owned, Raises, types};

/// Checks what a Python `__len__` returned.
pub fn check_length(result: Object) -> Raises {
    let index = api::PyNumber_Index(result)?;
    if index.read::<i64>(INT_TAG) & crate::numbers::TAG_NEGATIVE != 0 {
        return api::PyErr_Format(api::PyExc_ValueError, c"__len__() should return >= 0".as_ptr());
    }
    let length = api::PyNumber_AsSsize_t(*index, api::PyExc_OverflowError);
    (length >= 0).then(|| Owned::int(length as i64))?
}

/// Checks what a Python `__bool__` returned.
pub fn check_truth(result: Owned) -> Raises {
    if result.ty() == types::bool() {
        return Some(result);
    }
    let format = if cfg!(Py_3_15) {
        c"__bool__ should return bool, returned %T"
    } else {
        c"__bool__ should return bool, returned %s"
    };
    let class = if cfg!(Py_3_15) { result.address().0 } else { result.ty().slots().tp_name.expose_provenance() };
    api::PyErr_Format(api::PyExc_TypeError, format.as_ptr(), class)
}

/// Finishes a call of `class` whose `__new__` has made `instance`. Only a subclass can have an `__init__` to run.
pub fn initialize(
    instance: Object,
    class: crate::Type,
    arguments: impl FnOnce() -> Option<(Owned, Option<Owned>)>,
) -> Option<()> {
    type Initializer = extern "C" fn(Object, Object, Option<Object>) -> i32;
    if instance.ty() != class && instance.ty().is_subtype(class) {
        let initializer: Initializer = instance.ty().0.read(std::mem::offset_of!(ffi::PyTypeObject, tp_init) as i32);
        let (positional, keywords) = arguments()?;
        status(initializer(instance, *positional, keywords.as_deref().copied()))?;
    }
    Some(())
}

/// Checks what a Python `__iter__` returned.
pub fn check_iterator(iterable: Object, iterator: Owned) -> Raises {
    if api::PyIter_Check(*iterator) != 0 {
        return Some(iterator);
    }
    if cfg!(Py_3_15) {
        return api::PyErr_Format(
            api::PyExc_TypeError,
            c"%T.__iter__() must return an iterator, not %T".as_ptr(),
            iterable,
            *iterator,
        );
    }
    api::PyErr_Format(
        api::PyExc_TypeError,
        c"iter() returned non-iterator of type '%.100s'".as_ptr(),
        iterator.ty().slots().tp_name,
    )
}

/// Tells a raised AttributeError what was looked up, unless it has been told.
pub fn name_missing_attribute(owner: Object, name: Object) {
    if api::PyErr_ExceptionMatches(api::PyExc_AttributeError) != 0
        && let Some(error) = api::PyErr_GetRaisedException()
    {
        let fields = [ATTRIBUTE_ERROR_NAME, ATTRIBUTE_ERROR_OWNER];
        if fields.iter().all(|&field| error.read::<usize>(field) == 0) {
            fields.into_iter().zip([name, owner]).for_each(|(field, value)| error.write(field, value.own()));
        }
        api::PyErr_SetRaisedException(Some(error));
    }
}

/// Checks what a Python `__init__` returned.
pub fn check_initialized(result: Object) -> Raises {
    if result == Object::none() {
        return status(0);
    }
    api::PyErr_Format(
        api::PyExc_TypeError,
        c"__init__() should return None, not '%.200s'".as_ptr(),
        result.ty().slots().tp_name,
    )
}

/// Raises a TypeError whose `format` takes an operator's symbol and the types of its operands.
fn operator_error(format: &std::ffi::CStr, symbol: &std::ffi::CStr, left: Object, right: Object) -> Raises {
    api::PyErr_Format(
        api::PyExc_TypeError,
        format.as_ptr(),
        symbol.as_ptr(),
        left.ty().slots().tp_name,
        right.ty().slots().tp_name,
    )
}

/// Raises the error of an operator that neither operand implements.
pub fn unsupported_operands(symbol: &str, left: Object, right: Object) -> Raises {
    let symbol = std::ffi::CString::new(symbol).ok()?;
    let format = c"unsupported operand type(s) for %.100s: '%.100s' and '%.100s'";
    operator_error(format, &symbol, left, right)
}

/// Finishes a comparison that its left operand has declined.
pub fn compare_reflected(left: Object, right: Object, op: i32) -> Raises {
    let compare: Option<extern "C" fn(Object, Object, i32) -> Raises> =
        right.ty().0.read(std::mem::offset_of!(ffi::PyTypeObject, tp_richcompare) as i32);
    let declined = || Some(Object::not_implemented().own());
    let result = compare.map_or_else(declined, |compare| compare(right, left, [4, 5, 2, 3, 0, 1][op as usize]))?;
    if *result != Object::not_implemented() {
        return Some(result);
    }
    if op == ffi::Py_EQ || op == ffi::Py_NE {
        return truth(((left == right) == (op == ffi::Py_EQ)).into());
    }
    let symbol = [c"<", c"<=", c"==", c"!=", c">", c">="][op as usize];
    let format = c"'%s' not supported between instances of '%.100s' and '%.100s'";
    operator_error(format, symbol, left, right)
}
