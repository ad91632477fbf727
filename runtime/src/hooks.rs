//! Getting control from CPython, through `sys.monitoring`, and noticing other tools.

use std::cell::{Cell, OnceCell};
use std::ffi::CStr;
use std::panic::{AssertUnwindSafe, catch_unwind};

use pyo3::ffi;

use crate::code::{CodeObject, Definition};
use crate::layout::*;
use crate::{Address, Args, Frame, Global, Object, Owned, Raises, Thread, api, numbers};

/// `sys.monitoring.OPTIMIZER_ID`.
pub const TOOL: i64 = 5;
const PY_START: i64 = 1 << START_EVENT;
const JUMP: i64 = 1 << JUMP_EVENT;
const INSTRUCTION: i64 = 1 << INSTRUCTION_EVENT;

/// What CPython does after a callback.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Reply {
    /// Goes on from the frame's instruction.
    Continue,
    /// The same, and never reports this event from this instruction again.
    Disable,
    /// Raises the exception that is set.
    Raise,
}

/// The engine's side of the hooks.
pub struct Listener {
    /// A frame jumps back to this code unit.
    pub back_edge: fn(Thread, Frame, u32) -> Reply,
    /// A frame starts.
    pub start: fn(Thread, Frame) -> Reply,
    /// Some tool has changed the events that it wants from one code object.
    pub local_events_changed: fn(CodeObject),
}

struct Installed {
    listener: Listener,
    monitoring: Object,
    disable: Object,
    /// The function, and where its calls went.
    set_local_events: (Object, Vectorcall),
}

static INSTALLED: Global<OnceCell<Installed>> = Global::new(OnceCell::new());

/// Runs `body`, and stops a panic before it reaches C.
#[inline(always)]
pub fn contain_panic<T>(body: impl FnOnce() -> T) -> Option<T> {
    catch_unwind(AssertUnwindSafe(body)).ok()
}

#[inline(always)]
fn reply(body: impl FnOnce(&Listener, Thread, Frame) -> Reply) -> Raises {
    let (installed, thread) = (INSTALLED.get()?, Thread::current());
    let frame = thread.frame()?;
    match contain_panic(|| body(&installed.listener, thread, frame)) {
        Some(Reply::Continue) => Some(Object::none().own()),
        Some(Reply::Disable) => Some(installed.disable.own()),
        Some(Reply::Raise) => None,
        // SAFETY: reads an exception class that lives as long as the interpreter.
        None => {
            api::PyErr_Format(Object::of_static(unsafe { ffi::PyExc_SystemError }), c"backedge has failed".as_ptr())
        }
    }
}

extern "C" fn on_jump(_: Object, args: Args, _: usize, _: usize) -> Raises {
    let [from, to] = [1, 2].map(|index| numbers::compact(args.at(index)).unwrap_or(0));
    reply(
        |listener, thread, frame| {
            if to > from { Reply::Disable } else { (listener.back_edge)(thread, frame, to as u32 / 2) }
        },
    )
}

extern "C" fn on_start(_: Object, _: Args, _: usize, _: usize) -> Raises {
    reply(|listener, thread, frame| (listener.start)(thread, frame))
}

/// Stands in for `sys.monitoring.set_local_events`, the one way to watch code that changes nothing
/// which running native code looks at.
extern "C" fn on_set_local_events(function: Object, args: Args, count: usize, names: Option<Object>) -> Raises {
    let installed = INSTALLED.get()?;
    let result = (installed.set_local_events.1)(function, args, count, names)?;
    (0..TOOL).for_each(|tool| _ = api::quietly(renew_instruction_events(installed, tool, args.at(1))));
    contain_panic(|| (installed.listener.local_events_changed)(CodeObject(args.at(1))));
    Some(result)
}

/// When two tools first share an event, CPython forgets who wanted each instruction of a code object.
fn renew_instruction_events(installed: &Installed, tool: i64, code: Object) -> Option<()> {
    let (tool, (function, call)) = (numbers::small_int(tool), installed.set_local_events);
    let events = numbers::compact(*installed.monitoring.attribute(c"get_local_events")?.call(&[tool, code])?)?;
    for events in [events & !INSTRUCTION, events].into_iter().filter(|_| events & INSTRUCTION != 0) {
        call(function, Args::of(&[tool, code, *Owned::int(events)?]), 3, None)?;
    }
    Some(())
}

static SET_TRACE: Global<OnceCell<Vectorcall>> = Global::new(OnceCell::new());

/// Stands in for `sys.settrace`.
extern "C" fn on_set_trace(builtin: Object, args: Args, count: usize, names: Option<Object>) -> Raises {
    let result = SET_TRACE.get()?(builtin, args, count, names)?;
    if args.at(0) != Object::none() {
        renew_opcode_tracing();
    }
    Some(result)
}

/// The same for a trace function. `Pdb.set_trace` asks for each instruction before it shares any with backedge, and would stop late.
fn renew_opcode_tracing() {
    let renew = |frame: Object| {
        if *frame.attribute(c"f_trace_opcodes")? == Object::bool(true)
            && *frame.attribute(c"f_trace")? != Object::none()
        {
            for on in [false, true] {
                api::status(api::PyObject_SetAttr(frame, crate::name!(c"f_trace_opcodes"), Some(Object::bool(on))))?;
            }
        }
        Some(())
    };
    Thread::current()
        .frames()
        .filter_map(|frame| frame.address().read(FRAME_OBJECT))
        .for_each(|frame| _ = api::quietly(renew(frame)));
}

const FUNCTION: i32 = std::mem::offset_of!(ffi::PyMethodDef, ml_meth) as i32;

pub(crate) type Vectorcall = extern "C" fn(Object, Args, usize, Option<Object>) -> Raises;

/// Has calls of a built-in function, method or class go to `replacement`, and returns where they
/// went before. Its C function stays, since its hash is made from that.
pub(crate) fn redirect(builtin: Object, replacement: Vectorcall) -> Option<Vectorcall> {
    let field = builtin.address().offset(builtin.ty().slots().tp_vectorcall_offset as i32);
    field.read::<Option<Vectorcall>>(0).map(|_| field.replace(0, replacement))
}

/// Keeps CPython from calling a built-in function's C function directly, as it would at a hot call
/// site, by giving it a calling convention that it does not know.
fn prevent_specialising(builtin: Object) {
    let mut definition: ffi::PyMethodDef = builtin.read::<Address>(BUILTIN_DEF).read(0);
    definition.ml_flags |= ffi::METH_O | ffi::METH_FASTCALL;
    builtin.write(BUILTIN_DEF, Address::of(Box::leak(Box::new(Cell::new(definition)))));
}

type Fast = extern "C" fn(Object, Args, usize, usize) -> Raises;

pub(crate) fn builtin_function(name: &'static CStr, function: Fast, owner: Option<Object>) -> Raises {
    let definition = ffi::PyMethodDef {
        ml_name: name.as_ptr(),
        ml_flags: ffi::METH_FASTCALL | ffi::METH_KEYWORDS,
        ..ffi::PyMethodDef::zeroed()
    };
    let definition = Address::of(Box::leak(Box::new(Cell::new(definition))));
    definition.write(FUNCTION, function);
    api::PyCMethod_New(definition, owner, None, None)
}

/// A built-in function that CPython calls straight through `vectorcall`.
fn callback(name: &'static CStr, function: Fast) -> Raises {
    let callback = builtin_function(name, function, None)?;
    callback.write(callback.ty().slots().tp_vectorcall_offset as i32, function);
    Some(callback)
}

/// Claims the tool id and registers the callbacks, once. False if another tool has the id.
pub fn install(listener: Listener) -> bool {
    let install = || {
        let monitoring = api::PySys_GetObject(c"monitoring".as_ptr())?.own().leak();
        let tool = numbers::small_int(TOOL);
        monitoring.attribute(c"use_tool_id")?.call(&[tool, crate::name!(c"backedge")])?;
        let register = monitoring.attribute(c"register_callback")?;
        register.call(&[tool, *Owned::int(JUMP)?, *callback(c"on_jump", on_jump)?])?;
        register.call(&[tool, *Owned::int(PY_START)?, *callback(c"on_start", on_start)?])?;
        let disable = monitoring.attribute(c"DISABLE")?.leak();
        let original =
            monitoring.attribute(c"set_local_events").filter(|function| function.ty() == crate::types::builtin())?;
        prevent_specialising(*original);
        let set_local_events = (*original, redirect(original.own().leak(), on_set_local_events)?);
        let is_original = |function: &Object| {
            function.ty() == crate::types::builtin()
                && Definition::of(*function).is_some_and(|it| it.name() == "settrace")
        };
        if let Some(function) = api::PySys_GetObject(c"settrace".as_ptr()).filter(is_original) {
            prevent_specialising(function);
            SET_TRACE.set(redirect(function, on_set_trace)?).ok()?;
        }
        INSTALLED.set(Installed { listener, monitoring, disable, set_local_events }).ok()
    };
    INSTALLED.get().is_some() || api::quietly(install()).is_some()
}

/// Asks for the events of all code, or of none.
pub fn listen(on: bool) {
    let set = || {
        INSTALLED
            .get()?
            .monitoring
            .attribute(c"set_events")?
            .call(&[numbers::small_int(TOOL), *Owned::int(if on { JUMP | PY_START } else { 0 })?])
    };
    api::quietly(set());
    renew_opcode_tracing();
}

/// Asks for the events of one code object, whether or not those of all code are on.
pub fn listen_to(code: CodeObject) {
    let set = || {
        let installed = INSTALLED.get()?;
        let events = Owned::int(JUMP | PY_START)?;
        let (function, call) = installed.set_local_events;
        call(function, Args::of(&[numbers::small_int(TOOL), code.0, *events]), 3, None)
    };
    api::quietly(set());
}

/// Whether a debugger, tracer, profiler or coverage tool wants events from all code.
pub fn others_are_watching() -> bool {
    let ask = || {
        let get_all = INSTALLED.get()?.monitoring.attribute(c"_all_events")?;
        let events = get_all.call(&[])?;
        let values = events.attribute(c"values")?.call(&[])?;
        let tools = crate::types::tuple().0.call(&[*values])?;
        Some(tools.tuple_items().iter().any(|&tools| numbers::compact(tools) != Some(1 << TOOL)))
    };
    let raised = api::PyErr_GetRaisedException();
    let watching = api::quietly(ask()).unwrap_or(true);
    api::PyErr_SetRaisedException(raised);
    watching
}

static EVALUATOR: Global<Cell<Address>> = Global::new(Cell::new(Address::NULL));

/// Finds `evaluator_place` from the interpreter's configuration, since a patch release may move both.
pub(crate) fn find_evaluator() -> Option<()> {
    let (config, dict) = (api::_Py_GetConfig(), api::PyInterpreterState_GetDict(api::PyInterpreterState_Get())?);
    (config.read::<Option<Object>>(CONFIG_TO_DICT) == Some(dict))
        .then(|| EVALUATOR.set(config.offset(CONFIG_TO_EVALUATOR)))
}

/// The word that is not null while some extension has asked to evaluate every frame (PEP 523).
#[inline(always)]
pub fn evaluator_place() -> Address {
    EVALUATOR.get()
}

#[inline(always)]
pub fn has_other_evaluator() -> bool {
    evaluator_place().read::<usize>(0) != 0
}
