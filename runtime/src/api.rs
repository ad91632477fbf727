//! CPython's functions, declared with this crate's reference types.

use std::ffi::{c_char, c_int, c_void};

use crate::complex::Parts;
use crate::{Address, Args, Frame, Object, Owned, Raises, Thread, Type};

pub type Binary = extern "C" fn(Object, Object) -> Raises;
pub type DictWatcher = extern "C" fn(c_int, Object, Option<Object>, Option<Object>) -> c_int;

/// An entry of CPython's table of one-argument intrinsics.
#[repr(C)]
pub struct Intrinsic {
    pub function: extern "C" fn(Thread, Object) -> Raises,
    name: *const c_char,
}

// SAFETY: the signatures match CPython's headers. `Object`, `Owned`, `Type`, `Thread`, `Frame` and
// their `Option`s are one pointer wide, and the crate's contract makes each argument valid.
unsafe extern "C" {
    pub safe static _Py_NoneStruct: u8;
    pub safe static _Py_TrueStruct: u8;
    pub safe static _Py_FalseStruct: u8;
    pub safe static _Py_NotImplementedStruct: u8;
    pub safe static _PyRuntime: u8;
    pub safe static _PySet_Dummy: Object;
    pub safe static Py_Version: u64;
    pub safe static _PyEval_BinaryOps: [Binary; 27];
    pub safe static _PyIntrinsics_UnaryFunctions: [Intrinsic; 12];
    pub safe static _Py_FunctionAttributeOffsets: [usize; 17];

    pub safe static PyExc_AssertionError: Object;
    pub safe static PyExc_IndexError: Object;
    pub safe static PyExc_KeyError: Object;
    pub safe static PyExc_MemoryError: Object;
    pub safe static PyExc_NameError: Object;
    pub safe static PyExc_AttributeError: Object;
    pub safe static PyExc_NotImplementedError: Object;
    pub safe static PyExc_OverflowError: Object;
    pub safe static PyExc_Exception: Object;
    pub safe static PyExc_RuntimeError: Object;
    pub safe static PyExc_ZeroDivisionError: Object;
    pub safe static PyExc_StopIteration: Object;
    pub safe static PyExc_TypeError: Object;
    pub safe static PyExc_ValueError: Object;

    pub safe fn _Py_Dealloc(object: Object);
    pub safe fn PyThreadState_Get() -> Thread;
    pub safe fn PyInterpreterState_Get() -> Address;
    pub safe fn PyInterpreterState_Main() -> Address;
    pub safe fn PyInterpreterState_GetDict(interpreter: Address) -> Option<Object>;
    pub safe fn _Py_HandlePending(thread: Thread) -> c_int;
    pub safe fn PyGC_Disable() -> c_int;
    pub safe fn PyGC_Enable() -> c_int;
    pub safe fn _PyEval_EvalFrameDefault(thread: Thread, frame: Frame, throw: c_int) -> Raises;
    pub safe fn _PyEval_FrameClearAndPop(thread: Thread, frame: Frame);
    pub safe fn _PyEvalFramePushAndInit(
        thread: Thread,
        function: usize,
        namespace: Option<Owned>,
        args: Args,
        count: usize,
        keywords: Option<Object>,
        previous: Option<Frame>,
    ) -> Option<Frame>;
    pub safe fn _Py_MakeCoro(function: Object) -> Raises;
    pub safe fn PyEval_GetFrame() -> Option<Object>;
    pub safe fn PyEval_GetGlobals() -> Option<Object>;
    pub safe fn PyTraceBack_Here(frame: Object) -> c_int;
    pub safe fn _PyEval_MonitorRaise(thread: Thread, frame: Frame, instruction: Address);
    pub safe fn _PyEval_LoadName(thread: Thread, frame: Frame, name: Object) -> Raises;
    pub safe fn _PyEval_LoadGlobalStackRef(globals: Object, builtins: Object, name: Object, result: &mut usize);
    pub safe fn _PyEval_UnpackIterableStackRef(
        thread: Thread,
        source: Object,
        before: c_int,
        after: c_int,
        end: Address,
    ) -> c_int;
    pub safe fn _PyEval_FormatExcUnbound(thread: Thread, code: Object, slot: c_int);
    pub safe fn _PyEval_CheckExceptTypeValid(thread: Thread, class: Object) -> c_int;
    pub safe fn _PyEval_MatchClass(
        thread: Thread,
        subject: Object,
        class: Object,
        count: usize,
        names: Object,
    ) -> Raises;
    pub safe fn _PyEval_MatchKeys(thread: Thread, subject: Object, keys: Object) -> Raises;

    pub safe fn PyThreadState_SetAsyncExc(thread: usize, class: Object) -> c_int;
    pub safe fn PyErr_NoMemory() -> Raises;
    pub safe fn PyErr_Clear();
    pub safe fn PyErr_GetRaisedException() -> Option<Owned>;
    pub safe fn PyErr_SetRaisedException(exception: Option<Owned>);
    pub safe fn PyErr_SetObject(class: Object, value: Object);
    pub safe fn PyErr_ExceptionMatches(class: Object) -> c_int;
    pub safe fn PyErr_GivenExceptionMatches(exception: Object, class: Object) -> c_int;
    pub safe fn PyErr_Format(class: Object, format: *const c_char, ...) -> Raises;

    pub safe fn PyCode_GetCode(code: Object) -> Raises;
    pub safe fn PyCode_Addr2Line(code: Object, offset: c_int) -> c_int;
    pub safe fn PyCode_AddWatcher(watcher: extern "C" fn(c_int, Object) -> c_int) -> c_int;
    pub safe fn Py_CompileString(source: *const c_char, file: *const c_char, start: c_int) -> Raises;
    pub safe fn PyFunction_New(code: Object, globals: Object) -> Raises;
    pub safe fn _PyFunction_SetVersion(function: Object, version: u32);
    pub safe fn PyCell_New(value: Option<Object>) -> Raises;
    pub safe fn PyCMethod_New(
        definition: Address,
        this: Option<Object>,
        module: Option<Object>,
        class: Option<Object>,
    ) -> Raises;
    pub safe fn PyImport_ImportModule(name: *const c_char) -> Raises;
    pub safe fn PyImport_GetModuleDict() -> Object;
    pub safe fn PySys_GetObject(name: *const c_char) -> Option<Object>;
    pub safe fn PyWeakref_NewRef(target: Object, callback: Option<Object>) -> Raises;
    pub safe fn PyWeakref_GetRef(reference: Object, target: &mut Option<Owned>) -> c_int;

    pub safe fn PyObject_Vectorcall(callable: Object, args: Args, count: usize, keywords: Option<Object>) -> Raises;
    pub safe fn PyObject_Call(callable: Object, args: Object, keywords: Option<Object>) -> Raises;
    pub safe fn PyObject_GetAttr(object: Object, name: Object) -> Raises;
    pub safe fn PyObject_GetAttrString(object: Object, name: *const c_char) -> Raises;
    pub safe fn PyObject_SetAttr(object: Object, name: Object, value: Option<Object>) -> c_int;
    pub safe fn PyObject_GenericGetAttr(object: Object, name: Object) -> Raises;
    pub safe fn PyObject_GenericSetAttr(object: Object, name: Object, value: Option<Object>) -> c_int;
    pub safe fn _PyObject_GetMethod(object: Object, name: Object, method: &mut Option<Owned>) -> c_int;
    pub safe fn PyObject_GetItem(object: Object, key: Object) -> Raises;
    pub safe fn PyObject_SetItem(object: Object, key: Object, value: Object) -> c_int;
    pub safe fn PyObject_DelItem(object: Object, key: Object) -> c_int;
    pub safe fn PyObject_GetIter(object: Object) -> Raises;
    pub safe fn PyObject_SelfIter(object: Object) -> Raises;
    pub safe fn PyObject_IsTrue(object: Object) -> c_int;
    pub safe fn PyObject_Not(object: Object) -> c_int;
    pub safe fn PyObject_Hash(object: Object) -> isize;
    pub safe fn PyObject_Size(object: Object) -> isize;
    pub safe fn PyObject_RichCompare(left: Object, right: Object, op: c_int) -> Raises;
    pub safe fn PyObject_RichCompareBool(left: Object, right: Object, op: c_int) -> c_int;
    pub safe fn PyObject_Format(object: Object, spec: Option<Object>) -> Raises;
    pub safe fn PyObject_Str(object: Object) -> Raises;
    pub safe fn PyObject_Repr(object: Object) -> Raises;
    pub safe fn PyObject_ASCII(object: Object) -> Raises;
    pub safe fn PyObject_GC_UnTrack(object: Object);
    pub safe fn PyNumber_Multiply(left: Object, right: Object) -> Raises;
    pub safe fn PyByteArray_Resize(array: Object, len: usize) -> c_int;
    pub safe fn PySequence_List(iterable: Object) -> Raises;
    pub safe fn PyDict_Copy(dict: Object) -> Raises;
    pub safe fn PyObject_GC_Track(object: Object);
    pub safe fn PyIter_Check(object: Object) -> c_int;
    pub safe fn PyIter_Send(receiver: Object, value: Object, result: &mut Option<Owned>) -> c_int;
    pub safe fn PySequence_Check(object: Object) -> c_int;
    pub safe fn PySequence_Contains(container: Object, item: Object) -> c_int;
    pub safe fn PyNumber_Negative(object: Object) -> Raises;
    pub safe fn PyNumber_Invert(object: Object) -> Raises;
    pub safe fn PySlice_New(start: Object, stop: Object, step: Option<Object>) -> Raises;

    pub safe fn PyType_IsSubtype(class: Type, base: Type) -> c_int;
    pub safe fn PyType_GenericAlloc(class: Type, items: usize) -> Raises;
    pub safe fn _PyType_Lookup(class: Type, name: Object) -> Option<Object>;
    pub safe fn PyUnstable_Type_AssignVersionTag(class: Type) -> c_int;

    pub safe fn PyLong_FromLong(value: i64) -> Raises;
    pub safe fn PyLong_FromUnsignedLong(value: u64) -> Raises;
    pub safe fn PyFloat_FromDouble(value: f64) -> Raises;
    pub safe fn PyUnicode_New(len: usize, greatest: u32) -> Raises;
    pub safe fn _PyObject_GC_NewVar(class: Type, size: usize) -> Raises;
    pub safe fn PyObject_Realloc(object: Object, size: usize) -> Option<Object>;
    pub safe fn PyMem_Realloc(block: Address, size: usize) -> Address;
    pub safe fn _Py_c_quot(dividend: Parts, divisor: Parts) -> Parts;
    pub safe fn _Py_rc_quot(dividend: f64, divisor: Parts) -> Parts;
    pub safe fn PyComplex_FromDoubles(real: f64, imaginary: f64) -> Raises;
    pub safe fn PyTuple_New(size: usize) -> Raises;
    pub safe fn PyList_New(size: usize) -> Raises;
    pub safe fn PyList_Reverse(list: Object) -> c_int;
    pub safe fn PyList_Append(list: Object, item: Object) -> c_int;
    pub safe fn PyTuple_GetSlice(tuple: Object, start: isize, stop: isize) -> Raises;
    pub safe fn _PyList_Extend(list: Object, items: Object) -> Raises;
    pub safe fn _PyDict_GetItem_KnownHash(dict: Object, key: Object, hash: isize) -> Option<Object>;
    pub safe fn _Py_Check_ArgsIterable(thread: Thread, function: Object, arguments: Object) -> c_int;
    /// The state of an event is the set of its tools, and a byte that is not used.
    pub safe fn PyMonitoring_EnterScope(state: &mut [u8; 2], version: &mut u64, events: &u8, count: isize) -> c_int;
    pub safe fn _PyMonitoring_FirePyUnwindEvent(state: &mut [u8; 2], code: Object, offset: i32) -> c_int;
    pub safe fn PySequence_Tuple(iterable: Object) -> Raises;
    pub safe fn _PyDict_DelItem_KnownHash(dict: Object, key: Object, hash: isize) -> c_int;
    pub safe fn PyType_GetDict(class: Type) -> Raises;
    pub safe fn PyModule_GetState(module: Object) -> Address;
    pub safe fn _Py_GetConfig() -> Address;
    pub safe fn PySeqIter_New(sequence: Object) -> Raises;
    pub safe fn PyDict_Contains(dict: Object, key: Object) -> c_int;
    pub safe fn PyList_SetSlice(list: Object, start: usize, stop: usize, items: Option<Object>) -> c_int;
    pub safe fn PyNumber_Index(object: Object) -> Raises;
    pub safe fn PyNumber_AsSsize_t(object: Object, error: Object) -> isize;
    pub safe fn PyDict_Update(dict: Object, other: Object) -> c_int;
    pub safe fn PyDict_Keys(dict: Object) -> Raises;
    pub safe fn PyDict_Values(dict: Object) -> Raises;
    pub safe fn PyDict_New() -> Raises;
    pub safe fn PyDict_SetItem(dict: Object, key: Object, value: Object) -> c_int;
    pub safe fn _PyDict_SetItem_KnownHash(dict: Object, key: Object, value: Object, hash: isize) -> c_int;
    pub safe fn _PyDict_FromItems(
        keys: Args,
        key_stride: usize,
        values: Args,
        value_stride: usize,
        count: usize,
    ) -> Raises;
    pub safe fn PyDict_AddWatcher(watcher: DictWatcher) -> c_int;
    pub safe fn PyDict_Watch(watcher: c_int, dict: Object) -> c_int;
    pub safe fn PySet_New(items: Option<Object>) -> Raises;
    pub safe fn _PySet_AddTakeRef(set: Object, item: Owned) -> c_int;
    pub safe fn _PySet_Update(set: Object, items: Object) -> c_int;
    pub safe fn PyUnicode_InternFromString(text: *const c_char) -> Raises;
    pub safe fn PyUnicode_FromOrdinal(code_point: c_int) -> Raises;
    pub safe fn PyUnicode_Substring(text: Object, start: isize, stop: isize) -> Raises;
    pub safe fn PyUnicode_Append(left: &mut Option<Owned>, right: Object);
    pub safe fn _PyUnicode_JoinArray(separator: Object, items: Args, count: usize) -> Raises;

    pub safe fn pow(base: f64, exponent: f64) -> f64;
    pub safe fn atan2(y: f64, x: f64) -> f64;
    pub safe fn pthread_self() -> usize;
    pub safe fn pthread_getattr_np(thread: usize, attributes: &mut [u64; 16]) -> c_int;
    pub safe fn pthread_attr_getstack(attributes: &[u64; 16], base: &mut *mut c_void, size: &mut usize) -> c_int;
    pub safe fn pthread_attr_destroy(attributes: &mut [u64; 16]) -> c_int;
}

/// Turns a C status into the `None` that a statement leaves.
#[inline(always)]
pub fn status(code: c_int) -> Raises {
    (code >= 0).then(|| Object::none().adopt())
}

/// Turns a C truth value into a bool.
#[inline(always)]
pub fn truth(code: c_int) -> Raises {
    (code >= 0).then(|| Object::bool(code != 0).adopt())
}

/// Drops the exception of a failed attempt that will be repeated where it can raise.
#[inline(always)]
pub fn quietly<T>(result: Option<T>) -> Option<T> {
    if result.is_none() {
        PyErr_Clear();
    }
    result
}
