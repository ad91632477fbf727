//! The general meaning of each operation. The interpreter calls these helpers, and native code
//! calls the same ones wherever it has no fast path.
//!
//! A helper borrows its operands, deepest first, and takes one immediate. A statement returns `None`.

use pyo3::ffi;

use crate::api::{self, status, truth};
use crate::frame::Slot;
use crate::layout::*;
use crate::{Args, Frame, Object, Owned, Raises, Thread, name, sequences, types};

pub type Helper = extern "C" fn(Args, usize) -> Raises;

/// The immediate of a helper that takes a name.
fn object(immediate: usize) -> Object {
    Object::of_static(immediate as *const u8)
}

fn frame() -> Option<Frame> {
    Thread::current().frame()
}

macro_rules! helpers {
    ($($(#[$doc:meta])* fn $name:ident($args:pat, $immediate:pat) $body:block)*) => {
        $($(#[$doc])* pub extern "C" fn $name($args: Args, $immediate: usize) -> Raises $body)*
    };
}

helpers! {
    fn binary(a, op) { api::_PyEval_BinaryOps[op](a.at(0), a.at(1)) }
    fn negate(a, _) { api::PyNumber_Negative(a.at(0)) }
    fn invert(a, _) { api::PyNumber_Invert(a.at(0)) }
    fn to_bool(a, _) { truth(api::PyObject_IsTrue(a.at(0))) }
    fn not(a, _) { truth((a.at(0) == Object::bool(false)).into()) }
    fn is(a, inverted) { truth(((a.at(0) == a.at(1)) != (inverted != 0)).into()) }
    fn compare(a, op) { api::PyObject_RichCompare(a.at(0), a.at(1), op as i32) }
    fn compare_to_bool(a, op) { truth(api::PyObject_IsTrue(*compare(a, op)?)) }
    fn contains(a, inverted) {
        let found = api::PySequence_Contains(a.at(1), a.at(0));
        truth(if found < 0 { found } else { found ^ inverted as i32 })
    }
    fn store_item(a, _) { status(api::PyObject_SetItem(a.at(1), a.at(2), a.at(0))) }
    fn delete_item(a, _) { status(api::PyObject_DelItem(a.at(0), a.at(1))) }
    fn load_slice(a, _) { api::PyObject_GetItem(a.at(0), *api::PySlice_New(a.at(1), a.at(2), None)?) }
    fn store_slice(a, _) { status(api::PyObject_SetItem(a.at(1), *api::PySlice_New(a.at(2), a.at(3), None)?, a.at(0))) }
    fn load_attribute(a, name) { api::PyObject_GetAttr(a.at(0), object(name)) }
    fn store_attribute(a, name) { status(api::PyObject_SetAttr(a.at(1), object(name), Some(a.at(0)))) }
    fn delete_attribute(a, name) { status(api::PyObject_SetAttr(a.at(0), object(name), None)) }
    /// The operands are `super`, the class and the instance, of a call with no arguments.
    fn load_super_attribute(a, name) { api::PyObject_GetAttr(*a.at(0).call(&[])?, object(name)) }
    fn load_explicit_super_attribute(a, name) { api::PyObject_GetAttr(*a.at(0).call(a.skip(1).take(2))?, object(name)) }
    fn load_global(_, name) { frame()?.load_global(object(name)) }
    fn load_name(_, name) { api::_PyEval_LoadName(Thread::current(), frame()?, object(name)) }
    fn store_global(a, name) { status(api::PyDict_SetItem(frame()?.globals(), object(name), a.at(0))) }
    fn store_name(a, name) { status(api::PyObject_SetItem(frame()?.namespace()?, object(name), a.at(0))) }
    fn delete_name(_, name) {
        api::quietly(status(api::PyObject_DelItem(frame()?.namespace()?, object(name)))).or_else(|| undefined(object(name)))
    }
    fn build_tuple(a, count) { Owned::tuple(a.take(count)) }
    fn build_list(a, count) { Some(sequences::list_from(a.take(count).iter().map(|item| item.own()))) }
    fn build_set(a, count) {
        let set = api::PySet_New(None)?;
        a.take(count).iter().try_for_each(|item| status(api::_PySet_AddTakeRef(*set, item.own())).map(drop))?;
        Some(set)
    }
    fn build_dict(a, pairs) { api::_PyDict_FromItems(a, 2, a.skip(1), 2, pairs) }
    fn build_slice(a, count) { api::PySlice_New(a.at(0), a.at(1), (count == 3).then(|| a.at(2))) }
    fn build_string(a, count) { crate::text::join_parts(a, count).or_else(|| api::_PyUnicode_JoinArray(name!(c""), a, count)) }
    /// `+` of two exact strs.
    fn concatenate(a, _) { crate::text::join_parts(a, 2).or_else(|| binary(a, 0)) }
    fn format(a, _) { api::PyObject_Format(a.at(0), None) }
    fn format_with_spec(a, _) { api::PyObject_Format(a.at(0), Some(a.at(1))) }
    fn convert(a, how) { [api::PyObject_Str, api::PyObject_Repr, api::PyObject_ASCII][how - 1](a.at(0)) }
    fn list_append(a, _) { status(api::PyList_Append(a.at(0), a.at(1))) }
    fn list_extend(a, _) {
        let items = a.at(1);
        if !items.ty().is_iterable() && api::PySequence_Check(items) == 0 {
            return api::PyErr_Format(api::PyExc_TypeError, c"Value after * must be an iterable, not %.200s".as_ptr(), items.ty().slots().tp_name);
        }
        api::_PyList_Extend(a.at(0), items)
    }
    fn set_add(a, _) { status(api::_PySet_AddTakeRef(a.at(0), a.at(1).own())) }
    fn set_update(a, _) { status(api::_PySet_Update(a.at(0), a.at(1))) }
    fn dict_add(a, _) { status(api::PyDict_SetItem(a.at(0), a.at(1), a.at(2))) }
    /// Only for an exact dict. Anything else is left to CPython, for its messages.
    fn dict_update(a, _) {
        let result = status(api::PyDict_Update(a.at(0), a.at(1)));
        // CPython 3.14 takes any AttributeError, even one from comparing keys, for a lack of `keys`.
        if result.is_none() && VERSION < 0x030f && api::PyErr_ExceptionMatches(api::PyExc_AttributeError) != 0 {
            return api::PyErr_Format(api::PyExc_TypeError, c"'dict' object is not a mapping".as_ptr());
        }
        result
    }
    fn get_iter(a, _) { api::PyObject_GetIter(a.at(0)) }
    fn get_len(a, _) {
        let len = api::PyObject_Size(a.at(0));
        (len >= 0).then(|| Owned::int(len as i64))?
    }
    fn intrinsic(a, index) { (api::_PyIntrinsics_UnaryFunctions[index].function)(Thread::current(), a.at(0)) }
    fn make_function(a, _) { crate::code::make_function(a.at(0), frame()?.globals()) }
    fn set_function_attribute(a, which) {
        a.at(1).write(api::_Py_FunctionAttributeOffsets[which] as i32, a.at(0).own());
        Some(a.at(1).own())
    }
    fn match_sequence(a, _) { truth(a.at(0).ty().has(ffi::Py_TPFLAGS_SEQUENCE).into()) }
    fn match_mapping(a, _) { truth(a.at(0).ty().has(ffi::Py_TPFLAGS_MAPPING).into()) }
    fn match_keys(a, _) { api::_PyEval_MatchKeys(Thread::current(), a.at(0), a.at(1)) }
    fn match_class(a, count) {
        let thread = Thread::current();
        api::_PyEval_MatchClass(thread, a.at(0), a.at(1), count, a.at(2)).or_else(|| (!thread.has_raised()).then(|| Object::none().own()))
    }
    fn exception_matches(a, _) {
        status(api::_PyEval_CheckExceptTypeValid(Thread::current(), a.at(1)))?;
        truth(api::PyErr_GivenExceptionMatches(a.at(0), a.at(1)))
    }
    /// Marks an exception as being handled, and returns the one before it, or None.
    fn begin_handling(a, _) { Thread::current().replace_handled(Some(a.at(0).own())).or(status(0)) }
    fn end_handling(a, _) {
        Thread::current().replace_handled((a.at(0) != Object::none()).then(|| a.at(0).own()));
        status(0)
    }
    /// Raises an exception that `can_raise` accepts.
    fn raise(a, _) {
        let exception = a.at(0);
        let instance = if exception.ty().is_exception() { exception.own() } else { exception.call(&[])? };
        if !instance.ty().is_exception() {
            let format = c"calling %R should have returned an instance of BaseException, not %R";
            return api::PyErr_Format(api::PyExc_TypeError, format.as_ptr(), exception, instance.ty());
        }
        api::PyErr_SetObject(instance.ty().0, *instance);
        None
    }
    /// The operands are a callable, its receiver or null, and `count` arguments.
    fn call(a, count) { vectorcall(a, count, None) }
    /// As `call`, followed by the names of the last arguments.
    fn call_with_keywords(a, count) { vectorcall(a, count, Some(a.at(count + 2))) }
    /// The operands are a callable, null, and what comes after `*`, of which this makes a tuple.
    fn spread(a, _) {
        status(api::_Py_Check_ArgsIterable(Thread::current(), a.at(0), a.at(2)))?;
        api::PySequence_Tuple(a.at(2))
    }
    /// The operands are a callable, null, an exact tuple, and a dict or null.
    fn call_unpacked(a, _) { api::PyObject_Call(a.at(0), a.at(2), a.optional(3)) }
}

/// Whether CPython could take long over this number or text, or hand it to its `_pylong` module.
#[inline(always)]
pub fn is_huge(object: Object) -> bool {
    const DIGITS: i64 = 300;
    const CHARACTERS: usize = 6000;
    object.ty() == types::int() && object.read::<i64>(INT_TAG) >> crate::numbers::TAG_COUNT_SHIFT > DIGITS
        || (object.ty() == types::str() || object.ty() == types::bytes()) && object.size() > CHARACTERS
}

/// Runs a helper that changes nothing, and whose only way to run Python code is to answer signals,
/// as `repr` and long multiplication do. It declines huge values, by returning null and raising nothing.
pub extern "C" fn undisturbed(operands: Args, count: usize, helper: Helper, immediate: usize) -> Raises {
    let holds_huge = |operand: Object| {
        is_huge(operand) || operand.ty() == types::tuple() && operand.tuple_items().iter().copied().any(is_huge)
    };
    (!(0..count).filter_map(|index| operands.optional(index)).any(holds_huge)).then_some(())?;
    Thread::undisturbed(|| helper(operands, immediate)).filter(|result| !is_huge(**result))
}

fn undefined(name: Object) -> Raises {
    api::PyErr_Format(api::PyExc_NameError, c"name '%U' is not defined".as_ptr(), name);
    let error = api::PyErr_GetRaisedException()?;
    status(api::PyObject_SetAttr(*error, name!(c"name"), Some(name)))?;
    api::PyErr_SetRaisedException(Some(error));
    None
}

#[inline(always)]
fn vectorcall(operands: Args, count: usize, keywords: Option<Object>) -> Raises {
    let bound = usize::from(operands.optional(1).is_some());
    let positional = count + bound - keywords.map_or(0, Object::size);
    // The callee may borrow the entry before its arguments, which here is always ours.
    api::PyObject_Vectorcall(
        operands.at(0),
        operands.skip(2 - bound),
        positional | ffi::PY_VECTORCALL_ARGUMENTS_OFFSET,
        keywords,
    )
}

/// Whether `exception` is an exception or a class of them.
pub fn can_raise(exception: Object) -> bool {
    exception.ty().is_exception() || exception.as_type().is_some_and(crate::Type::is_exception)
}

/// Does `**` of an exact dict into keywords that are still empty, and returns whether it has. Whatever
/// else could fail is left to CPython, for its messages.
pub extern "C" fn merge_keywords(target: Object, source: Object) -> u64 {
    let is_simple =
        source.ty() == types::dict() && target.read::<usize>(DICT_USED) == 0 && crate::dict::has_only_text_keys(source);
    (is_simple && api::quietly(status(api::PyDict_Update(target, source))).is_some()).into()
}

/// Looks up something to call. `unbound` is set if it wants `owner` as its first argument.
pub extern "C" fn load_method(owner: Object, name: Object, unbound: &mut u64) -> Raises {
    let mut method = None;
    *unbound = api::_PyObject_GetMethod(owner, name, &mut method) as u64;
    method
}

/// The next item; or `None` if the iterator has ended or raised, which `iteration_failed` tells apart.
pub extern "C" fn next(iterator: Object) -> Option<Owned> {
    match iterator.ty().iternext() {
        Some(next) => next(iterator),
        None => api::PyErr_Format(
            api::PyExc_TypeError,
            c"'%.200s' object is not an iterator".as_ptr(),
            iterator.ty().slots().tp_name,
        ),
    }
}

/// After a step that gave no item: clears a StopIteration, and tells whether another error remains.
pub extern "C" fn iteration_failed(thread: Thread) -> u64 {
    if thread.has_raised() && api::PyErr_ExceptionMatches(api::PyExc_StopIteration) != 0 {
        api::PyErr_Clear();
    }
    thread.has_raised().into()
}

/// After a step that gave no item: what the iterator returned, unless it raised something else.
pub extern "C" fn returned_value() -> Raises {
    if !Thread::current().has_raised() {
        return status(0);
    }
    (api::PyErr_ExceptionMatches(api::PyExc_StopIteration) != 0).then_some(())?;
    // The value is null in a subclass whose `__init__` does not call its base's.
    let value = std::mem::offset_of!(ffi::PyStopIterationObject, value) as i32;
    Some(api::PyErr_GetRaisedException()?.read::<Option<Object>>(value).unwrap_or(Object::none()).own())
}

/// After a step that gave no item: makes sure that an exception is set.
pub extern "C" fn raise_stop_iteration() {
    stop_iteration::<()>(None);
}

pub extern "C" fn is_iterator(object: Object) -> u64 {
    (api::PyIter_Check(object) != 0).into()
}

/// Unpacks into a tuple. `after` counts the targets after a star, or is -1.
pub extern "C" fn unpack(source: Object, before: usize, after: isize) -> Raises {
    let count = before + (after + 1) as usize;
    let slots: smallvec::SmallVec<std::cell::Cell<usize>, 8> = (0..count).map(|_| 0.into()).collect();
    let first = Args::of(&slots).0;
    (api::_PyEval_UnpackIterableStackRef(Thread::current(), source, before as i32, after as i32, first.word(count))
        != 0)
        .then_some(())?;
    let item = |index| first.word(index).read::<Slot>(0).into_owned().unwrap_or_else(|| Object::none().own());
    Some(sequences::tuple_from((0..count).rev().map(item)))
}

/// Takes the raised exception for a handler of the running frame.
pub extern "C" fn catch() -> Owned {
    Frame::add_traceback();
    api::PyErr_GetRaisedException().unwrap_or_else(|| Object::none().own())
}

/// Calls a method of C that takes its arguments as an array.
pub extern "C" fn call_with_array(
    arguments: Args,
    receiver: Object,
    count: usize,
    method: extern "C" fn(Object, Args, usize, usize) -> Raises,
) -> Raises {
    method(receiver, arguments, count, 0)
}

/// The operand of `LOAD_COMMON_CONSTANT`.
pub fn common_constant(index: u32) -> Option<Object> {
    Some(match index {
        0 => api::PyExc_AssertionError,
        1 => api::PyExc_NotImplementedError,
        2 => types::tuple().0,
        3 => crate::code::builtin(c"all")?,
        4 => crate::code::builtin(c"any")?,
        5 => types::list().0,
        6 => types::set().0,
        7 => Object::none(),
        8 => name!(c""),
        9 | 10 => Object::bool(index == 9),
        11 => crate::numbers::small_int(-1),
        _ => return None,
    })
}

/// The function that a `SET_FUNCTION_ATTRIBUTE` operand sets, as an offset.
pub fn function_field(which: u32) -> Option<i32> {
    Some(api::_Py_FunctionAttributeOffsets[which as usize] as i32)
        .filter(|&offset| offset == FUNCTION_CLOSURE || offset == FUNCTION_DEFAULTS)
}

/// Raises the StopIteration of an iterator that has ended, unless it has raised something itself.
pub fn stop_iteration<T>(returned: Option<Object>) -> Option<T> {
    if !Thread::current().has_raised() {
        let arguments: &[Object] =
            returned.as_ref().filter(|&&value| value != Object::none()).map_or(&[], std::slice::from_ref);
        api::PyErr_SetObject(api::PyExc_StopIteration, *api::PyExc_StopIteration.call(arguments)?);
    }
    None
}
