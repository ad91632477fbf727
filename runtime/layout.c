/* Prints, as Rust constants, what backedge needs to know of CPython's structs and opcodes. */
#define Py_BUILD_CORE 1
#define NDEBUG 1
#define NEED_OPCODE_METADATA 1
#include <Python.h>
#include <stddef.h>
#include <stdio.h>

#include "pycore_ceval.h"
#include "pycore_dict.h"
#include "pycore_frame.h"
#include "pycore_interpframe.h"
#include "pycore_intrinsics.h"
#include "pycore_list.h"
#include "pycore_long.h"
#include "pycore_moduleobject.h"
#include "pycore_object.h"
#include "pycore_opcode_metadata.h"
#include "pycore_opcode_utils.h"
#include "pycore_range.h"
#include "pycore_runtime.h"

#define CONSTANT(type, name, value) printf("pub const %s: %s = %lld;\n", #name, #type, (long long)(value))
#define AT(name, type, field) CONSTANT(i32, name, offsetof(type, field))
#define SAME(type, name) printf("pub const %s: %s = %lld;\n", #name, #type, (long long)(name))

int main(void) {
    CONSTANT(u32, VERSION, PY_VERSION_HEX >> 16);
#ifdef Py_GIL_DISABLED
    puts("pub const FREE_THREADED: bool = true;");
#else
    puts("pub const FREE_THREADED: bool = false;");
#endif
    AT(OBJECT_TYPE, PyObject, ob_type);
    AT(OBJECT_SIZE, PyVarObject, ob_size);
    CONSTANT(i32, OBJECT_BODY, sizeof(PyObject));
    CONSTANT(i32, OBJECT_DICT, MANAGED_DICT_OFFSET);
    CONSTANT(i32, GC_NEXT, offsetof(PyGC_Head, _gc_next) - sizeof(PyGC_Head));
    AT(INT_TAG, PyLongObject, long_value.lv_tag);
    AT(INT_DIGITS, PyLongObject, long_value.ob_digit);
    CONSTANT(u32, INT_DIGIT_BITS, PyLong_SHIFT);
    CONSTANT(i64, SMALL_INT_MIN, -_PY_NSMALLNEGINTS);
    CONSTANT(i64, SMALL_INT_MAX, _PY_NSMALLPOSINTS - 1);
    CONSTANT(i64, SMALL_INT_STRIDE, sizeof(PyLongObject));
    AT(FLOAT_VALUE, PyFloatObject, ob_fval);
    AT(COMPLEX_VALUE, PyComplexObject, cval);
    AT(LIST_ITEMS, PyListObject, ob_item);
    AT(BYTEARRAY_BLOCK, PyByteArrayObject, ob_bytes);
    AT(BYTEARRAY_ROOM, PyByteArrayObject, ob_alloc);
    AT(BYTEARRAY_EXPORTS, PyByteArrayObject, ob_exports);
    AT(LIST_CAPACITY, PyListObject, allocated);
    AT(TUPLE_ITEMS, PyTupleObject, ob_item);
    AT(TUPLE_HASH, PyTupleObject, ob_hash);
    AT(BYTES_DATA, PyBytesObject, ob_sval);
    AT(BYTEARRAY_DATA, PyByteArrayObject, ob_start);
    AT(STR_LENGTH, PyASCIIObject, length);
    AT(STR_HASH, PyASCIIObject, hash);
    AT(STR_STATE, PyASCIIObject, state);
    CONSTANT(i32, STR_ASCII_DATA, sizeof(PyASCIIObject));
    CONSTANT(i32, STR_COMPACT_DATA, sizeof(PyCompactUnicodeObject));
    PyASCIIObject text = {0};
    text.state.ascii = 1;
    CONSTANT(i64, STR_ASCII_BIT, *(unsigned char *)&text.state);
    text.state.ascii = 0;
    text.state.interned = 3;
    CONSTANT(i64, STR_INTERNED_BITS, *(unsigned char *)&text.state);
    text.state.interned = 0;
    text.state.kind = 1;
    CONSTANT(i64, STR_KIND_SHIFT, __builtin_ctz(*(unsigned char *)&text.state));
    AT(VIEW_FLAGS, PyMemoryViewObject, flags);
    AT(VIEW_DATA, PyMemoryViewObject, view.buf);
    AT(VIEW_READ_ONLY, PyMemoryViewObject, view.readonly);
    AT(VIEW_DIMENSIONS, PyMemoryViewObject, view.ndim);
    AT(VIEW_FORMAT, PyMemoryViewObject, view.format);
    AT(VIEW_SHAPE, PyMemoryViewObject, view.shape);
    AT(VIEW_STRIDES, PyMemoryViewObject, view.strides);
    CONSTANT(i32, VIEW_RELEASED, _Py_MEMORYVIEW_RELEASED | _Py_MEMORYVIEW_RESTRICTED | _Py_MEMORYVIEW_PIL);
    AT(SLICE_START, PySliceObject, start);
    CONSTANT(u64, MATCH_SELF_FLAG, _Py_TPFLAGS_MATCH_SELF);
    CONSTANT(u32, RESUME_PLACE, RESUME_OPARG_LOCATION_MASK);
    CONSTANT(u8, RESUME_UNPROTECTED, RESUME_OPARG_DEPTH1_MASK);
    AT(CELL_VALUE, PyCellObject, ob_ref);
    AT(METHOD_FUNCTION, PyMethodObject, im_func);
    AT(METHOD_SELF, PyMethodObject, im_self);
    AT(MODULE_DICT, PyModuleObject, md_dict);
    AT(BUILTIN_DEF, PyCFunctionObject, m_ml);
    AT(BUILTIN_SELF, PyCFunctionObject, m_self);
    AT(BUILTIN_MODULE, PyCFunctionObject, m_module);
    AT(DESCRIPTOR_TYPE, PyDescrObject, d_type);
    AT(DESCRIPTOR_DEF, PyMethodDescrObject, d_method);
    AT(SEQUENCE_ITERATOR_INDEX, _PyListIterObject, it_index);
    AT(RANGE_ITERATOR_START, _PyRangeIterObject, start);
    AT(RANGE_ITERATOR_STEP, _PyRangeIterObject, step);
    AT(RANGE_ITERATOR_LEFT, _PyRangeIterObject, len);

    AT(DICT_USED, PyDictObject, ma_used);
    AT(DICT_WATCHERS, PyDictObject, _ma_watcher_tag);
    puts("/// The bit of the watcher that every module's dict has from 3.15. It looks only for lazy imports.");
#ifdef MODULE_WATCHER_ID
    CONSTANT(u8, LAZY_IMPORT_WATCHER, 1 << MODULE_WATCHER_ID);
#else
    CONSTANT(u8, LAZY_IMPORT_WATCHER, 0);
#endif
    AT(DICT_KEYS, PyDictObject, ma_keys);
    AT(DICT_VALUES, PyDictObject, ma_values);
    AT(KEYS_LOG2_SIZE, PyDictKeysObject, dk_log2_size);
    AT(KEYS_LOG2_INDEX_BYTES, PyDictKeysObject, dk_log2_index_bytes);
    AT(KEYS_KIND, PyDictKeysObject, dk_kind);
    AT(KEYS_VERSION, PyDictKeysObject, dk_version);
    AT(KEYS_USABLE, PyDictKeysObject, dk_usable);
    AT(KEYS_ENTRY_COUNT, PyDictKeysObject, dk_nentries);
    AT(KEYS_INDICES, PyDictKeysObject, dk_indices);
    SAME(u8, DICT_KEYS_GENERAL);
    SAME(u8, DICT_KEYS_UNICODE);
    AT(VALUES_CAPACITY, PyDictValues, capacity);
    AT(VALUES_SIZE, PyDictValues, size);
    AT(VALUES_VALID, PyDictValues, valid);
    AT(VALUES_ITEMS, PyDictValues, values);
    AT(SET_FILL, PySetObject, fill);
    AT(SET_USED, PySetObject, used);
    AT(SET_MASK, PySetObject, mask);
    AT(SET_TABLE, PySetObject, table);

    AT(TYPE_VERSION, PyTypeObject, tp_version_tag);
    AT(TYPE_WEAK_LIST, PyTypeObject, tp_weaklistoffset);
    AT(TYPE_FLAGS, PyTypeObject, tp_flags);
    AT(TYPE_SHARED_KEYS, PyHeapTypeObject, ht_cached_keys);
    CONSTANT(u64, INLINE_VALUES_FLAG, Py_TPFLAGS_INLINE_VALUES);
    CONSTANT(u64, MANAGED_DICT_FLAG, Py_TPFLAGS_MANAGED_DICT);
    AT(FUNCTION_GLOBALS, PyFunctionObject, func_globals);
    AT(FUNCTION_BUILTINS, PyFunctionObject, func_builtins);
    AT(FUNCTION_CODE, PyFunctionObject, func_code);
    AT(FUNCTION_DEFAULTS, PyFunctionObject, func_defaults);
    AT(FUNCTION_KEYWORD_DEFAULTS, PyFunctionObject, func_kwdefaults);
    AT(FUNCTION_CLOSURE, PyFunctionObject, func_closure);
    AT(FUNCTION_VECTORCALL, PyFunctionObject, vectorcall);

    AT(CODE_CONSTANTS, PyCodeObject, co_consts);
    AT(CODE_NAMES, PyCodeObject, co_names);
    AT(CODE_EXCEPTION_TABLE, PyCodeObject, co_exceptiontable);
    AT(CODE_FLAGS, PyCodeObject, co_flags);
    AT(CODE_ARGUMENTS, PyCodeObject, co_argcount);
    AT(CODE_POSITIONAL_ONLY, PyCodeObject, co_posonlyargcount);
    AT(CODE_KEYWORD_ONLY, PyCodeObject, co_kwonlyargcount);
    AT(CODE_LOCALS, PyCodeObject, co_nlocalsplus);
    AT(CODE_FRAME_SIZE, PyCodeObject, co_framesize);
    AT(CODE_VERSION, PyCodeObject, co_version);
    AT(CODE_LOCAL_NAMES, PyCodeObject, co_localsplusnames);
    AT(CODE_FILE, PyCodeObject, co_filename);
    AT(CODE_NAME, PyCodeObject, co_name);
    AT(CODE_QUALIFIED_NAME, PyCodeObject, co_qualname);
    AT(CODE_MONITORING, PyCodeObject, _co_monitoring);
    AT(CODE_UNITS, PyCodeObject, co_code_adaptive);
    AT(MONITORING_LOCAL_TOOLS, _PyCoMonitoringData, local_monitors);
    AT(MONITORING_ACTIVE_TOOLS, _PyCoMonitoringData, active_monitors);
    AT(MONITORING_TOOLS, _PyCoMonitoringData, tools);
    CONSTANT(i32, START_EVENT, PY_MONITORING_EVENT_PY_START);
    CONSTANT(i32, JUMP_EVENT, PY_MONITORING_EVENT_JUMP);
    CONSTANT(i32, UNWIND_EVENT, PY_MONITORING_EVENT_PY_UNWIND);
    CONSTANT(i32, INSTRUCTION_EVENT, PY_MONITORING_EVENT_INSTRUCTION);
    SAME(u8, INSTRUMENTED_RESUME);
    SAME(u8, INSTRUMENTED_JUMP_BACKWARD);
    CONSTANT(usize, MONITORING_LOCAL_EVENTS, sizeof(_Py_LocalMonitors));

    AT(FRAME_CODE, _PyInterpreterFrame, f_executable);
    AT(FRAME_PREVIOUS, _PyInterpreterFrame, previous);
    AT(FRAME_FUNCTION, _PyInterpreterFrame, f_funcobj);
    AT(FRAME_GLOBALS, _PyInterpreterFrame, f_globals);
    AT(FRAME_BUILTINS, _PyInterpreterFrame, f_builtins);
    AT(FRAME_NAMESPACE, _PyInterpreterFrame, f_locals);
    AT(FRAME_OBJECT, _PyInterpreterFrame, frame_obj);
    AT(FRAME_OBJECT_FRAME, PyFrameObject, f_frame);
    AT(FRAME_OBJECT_LINE, PyFrameObject, f_lineno);
    AT(FRAME_INSTRUCTION, _PyInterpreterFrame, instr_ptr);
    AT(FRAME_STACK_POINTER, _PyInterpreterFrame, stackpointer);
    AT(FRAME_RETURN_OFFSET, _PyInterpreterFrame, return_offset);
    AT(FRAME_OWNER, _PyInterpreterFrame, owner);
    AT(FRAME_SLOTS, _PyInterpreterFrame, localsplus);
    SAME(u8, FRAME_OWNED_BY_GENERATOR);
    SAME(u8, FRAME_OWNED_BY_INTERPRETER);
    AT(GENERATOR_NAME, PyGenObject, gi_name);
    AT(GENERATOR_QUALIFIED_NAME, PyGenObject, gi_qualname);
    AT(GENERATOR_EXCEPTION, PyGenObject, gi_exc_state);
    AT(GENERATOR_STATE, PyGenObject, gi_frame_state);
    AT(GENERATOR_FRAME, PyGenObject, gi_iframe);
    CONSTANT(u8, GENERATOR_CREATED, (uint8_t)FRAME_CREATED);
    CONSTANT(u8, GENERATOR_SUSPENDED, (uint8_t)FRAME_SUSPENDED);
    CONSTANT(u8, GENERATOR_DELEGATING, (uint8_t)FRAME_SUSPENDED_YIELD_FROM);
    CONSTANT(u8, GENERATOR_RUNNING, (uint8_t)FRAME_EXECUTING);
    CONSTANT(u8, GENERATOR_CLEARED, (uint8_t)FRAME_CLEARED);

    AT(THREAD_EVAL_BREAKER, PyThreadState, eval_breaker);
    AT(THREAD_RECURSION_LEFT, PyThreadState, py_recursion_remaining);
    AT(THREAD_RECURSION_LIMIT, PyThreadState, py_recursion_limit);
    AT(THREAD_TRACING, PyThreadState, tracing);
    AT(THREAD_EVENT, PyThreadState, what_event);
    AT(THREAD_FRAME, PyThreadState, current_frame);
    AT(THREAD_HANDLED, PyThreadState, exc_info);
    AT(THREAD_RAISED, PyThreadState, current_exception);
    AT(THREAD_ID, PyThreadState, id);
    AT(THREAD_DATA_CHUNK, PyThreadState, datastack_chunk);
    AT(THREAD_DATA_TOP, PyThreadState, datastack_top);
    AT(THREAD_DATA_LIMIT, PyThreadState, datastack_limit);
    AT(ATTRIBUTE_ERROR_NAME, PyAttributeErrorObject, name);
    AT(ATTRIBUTE_ERROR_OWNER, PyAttributeErrorObject, obj);
    AT(CHUNK_DATA, _PyStackChunk, data);
    AT(HANDLED_VALUE, _PyErr_StackItem, exc_value);
    AT(HANDLED_PREVIOUS, _PyErr_StackItem, previous_item);
    CONSTANT(usize, RUNTIME_MAIN_THREAD_WORD, offsetof(_PyRuntimeState, main_thread) / sizeof(void *));
    CONSTANT(i32, CONFIG_TO_DICT, offsetof(PyInterpreterState, dict) - offsetof(PyInterpreterState, config));
    CONSTANT(i32, CONFIG_TO_EVALUATOR, offsetof(PyInterpreterState, eval_frame) - offsetof(PyInterpreterState, config));
    CONSTANT(usize, EVAL_EVENTS, _PY_EVAL_EVENTS_MASK);
    SAME(u32, INTRINSIC_STOPITERATION_ERROR);
    SAME(u32, INTRINSIC_UNARY_POSITIVE);
    SAME(u32, INTRINSIC_LIST_TO_TUPLE);

    puts("/// The name of each opcode, and the cache entries that follow it.");
    puts("pub const OPCODES: [(&str, u8); 256] = [");
    for (int op = 0; op < 256; op++) {
        printf("(\"%s\", %d),\n", _PyOpcode_OpName[op] ? _PyOpcode_OpName[op] : "", _PyOpcode_Caches[op]);
    }
    puts("];");
    return 0;
}
