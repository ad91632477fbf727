//! Compares what backedge assumes of CPython with live objects, before anything relies on it.
//!
//! Each check reads a field of an object that is known to be large enough, and compares it with
//! what the public API says. None follows a pointer that an earlier check has not confirmed.

use crate::code::CodeObject;
use crate::layout::*;
use crate::records::{self, *};
use crate::{Address, Object, Owned, Thread, api, dict, name, numbers, release, types};

/// Whether the calling thread may touch the engine's state, which has no lock but the main GIL.
pub fn is_main_interpreter() -> bool {
    !FREE_THREADED && api::PyInterpreterState_Get() == api::PyInterpreterState_Main()
}

/// Why this interpreter cannot be accelerated, if it cannot.
pub fn layouts() -> Result<(), String> {
    if FREE_THREADED {
        return Err("free-threaded builds of CPython are not supported".into());
    }
    if (api::Py_Version >> 16) as u32 != VERSION {
        return Err(format!("this build is for CPython {}.{}", VERSION >> 8, VERSION & 0xff));
    }
    if !is_main_interpreter() {
        return Err("subinterpreters are not supported".into());
    }
    type Check = fn() -> Option<bool>;
    let checks: [(&str, Check); 5] = [
        ("numbers", scalars),
        ("containers", containers),
        ("threads and frames", frames),
        ("iterators", iterators),
        ("classes", classes),
    ];
    match checks.iter().find(|(_, check)| api::quietly(check()) != Some(true)) {
        Some((what, _)) => {
            Err(format!("this CPython lays out its {what} differently from the one that backedge was built for"))
        }
        None => Ok(()),
    }
}

fn scalars() -> Option<bool> {
    let (int, float) = (Owned::int(-(5 << 40))?, api::PyFloat_FromDouble(2.5)?);
    let warns = api::PySys_GetObject(c"flags".as_ptr())?.attribute(c"bytes_warning")?;
    crate::class::QUIET_BYTES.set((*warns == numbers::small_int(0)).then(types::bytes));
    let small_ints = numbers::small_int(SMALL_INT_MAX).address().0 - numbers::small_int(SMALL_INT_MIN).address().0;
    Some(
        int.ty() == types::int()
            && int.references() == 1
            && numbers::value(*int) == Some(-(5 << 40))
            && float.float() == 2.5
            && small_ints as i64 == (SMALL_INT_MAX - SMALL_INT_MIN) * SMALL_INT_STRIDE
            && !Owned::int(SMALL_INT_MAX + 1)?.is_immortal(),
    )
}

fn containers() -> Option<bool> {
    let items = [name!(c"key"), numbers::small_int(7)];
    let (tuple, table) = (Owned::tuple(&items)?, api::PyDict_New()?);
    api::status(api::PyDict_SetItem(*table, items[0], items[1]))?;
    Some(
        tuple.tuple_items() == items
            && dict::tuple_hash(&items) == Some(api::PyObject_Hash(*tuple))
            && table.read::<usize>(DICT_USED) == 1
            && types::dict().slots().tp_basicsize == records::DEFAULT_FACTORY as isize
            && dict::get(*table, items[0]) == Some(items[1]),
    )
}

fn frames() -> Option<bool> {
    let thread = Thread::current();
    let limit = api::PySys_GetObject(c"getrecursionlimit".as_ptr())?.call(&[])?;
    let raised = api::PyExc_KeyError.call(&[])?;
    api::PyErr_SetRaisedException(Some(raised.own()));
    let sees_exception = thread.0.read::<Option<Object>>(THREAD_RAISED) == Some(*raised);
    api::PyErr_Clear();
    let sees_limit = numbers::value(*limit) == Some(thread.0.read::<i32>(THREAD_RECURSION_LIMIT).into());
    if !(sees_exception
        && sees_limit
        && crate::thread::find_main_thread().and_then(|()| crate::hooks::find_evaluator()).is_some())
    {
        return Some(false);
    }
    // An embedding host may have no Python frame at all.
    let Some((object, frame)) = api::PyEval_GetFrame().zip(thread.frame()) else { return Some(true) };
    let code = object.attribute(c"f_code")?;
    Some(
        frame.address().read::<Option<Object>>(FRAME_OBJECT) == Some(object)
            && frame.code() == CodeObject(*code)
            && Some(frame.globals()) == api::PyEval_GetGlobals()
            && numbers::value(*object.attribute(c"f_lasti")?) == Some(i128::from(frame.unit()) * 2)
            && code.read::<Object>(CODE_CONSTANTS) == *code.attribute(c"co_consts")?
            && code.read::<Object>(CODE_QUALIFIED_NAME) == *code.attribute(c"co_qualname")?,
    )
}

fn iterators() -> Option<bool> {
    let (seven, any) = (numbers::small_int(7), types::int().0);
    let list = types::list().0.call(&[*Owned::tuple(&[seven, seven])?])?;
    let source = api::PyObject_GetIter(*list)?;
    let table = api::PyDict_New()?;
    api::status(api::PyDict_SetItem(*table, seven, seven))?;
    let set = api::PySet_New(Some(*list))?;
    let holds = |record: Owned, expected: &[(Field, usize)]| {
        let end = records::fields(record.ty()).and_then(|fields| fields.last()).map(|last| last.offset as isize + 8);
        end.is_none_or(|end| end == record.ty().slots().tp_basicsize)
            && expected.iter().all(|(field, value)| record.read::<usize>(field.offset) == *value)
    };
    let at = |object: Object| object.address().0;
    Some(
        INDEX.offset == SEQUENCE_ITERATOR_INDEX
            && holds(api::PyObject_GetIter(name!(c"key"))?, &[(INDEX, 0), (SEQUENCE, at(name!(c"key")))])
            && holds(types::reversed().0.call(&[*list])?, &[(INDEX, 1), (SEQUENCE, at(*list))])
            && holds(
                api::PyObject_GetIter(*table)?,
                &[(TABLE, at(*table)), (TABLE_USED, 1), (TABLE_POSITION, 0), (DICT_LEFT, 1)],
            )
            && holds(
                api::PyObject_GetIter(*set)?,
                &[(TABLE, at(*set)), (TABLE_USED, 1), (TABLE_POSITION, 0), (SET_LEFT, 1)],
            )
            && holds(
                types::enumerate().0.call(&[*source, seven])?,
                &[(INDEX, 7), (SOURCE, at(*source)), (ENUMERATE_ONE, at(numbers::small_int(1)))],
            )
            && holds(types::zip().0.call(&[*source, *source])?, &[(ZIP_WIDTH, 2)])
            && holds(types::map().0.call(&[any, *source])?, &[(MAP_FUNCTION, at(any))])
            && holds(types::filter().0.call(&[any, *source])?, &[(FUNCTION, at(any)), (SOURCE, at(*source))])
            && holds(
                types::range().0.call(&[seven])?,
                &[(RANGE_STOP, at(seven)), (RANGE_STEP, at(numbers::small_int(1)))],
            ),
    )
}

fn classes() -> Option<bool> {
    // The import system has a class of its own in every interpreter, so none need be made.
    let spec = crate::code::loaded_module(name!(c"_frozen_importlib"))?.attribute(c"ModuleSpec")?.as_type()?;
    release::learn_class_deallocator(spec);
    Some(spec.is_plain_class() && spec.inline_values().is_some() && spec.shared_keys() != Address::NULL)
}
