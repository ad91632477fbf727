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
const PY_START: i64 = 1 << 0;
const JUMP: i64 = 1 << 7;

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
    set_local_events: extern "C" fn(Object, Args, usize) -> Raises,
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
extern "C" fn on_set_local_events(module: Object, args: Args, count: usize) -> Raises {
    let installed = INSTALLED.get()?;
    let result = (installed.set_local_events)(module, args, count)?;
    contain_panic(|| (installed.listener.local_events_changed)(CodeObject(args.at(1))));
    Some(result)
}

static SET_TRACE: Global<OnceCell<api::Binary>> = Global::new(OnceCell::new());

/// Stands in for `sys.settrace`.
extern "C" fn on_set_trace(module: Object, function: Object) -> Raises {
    let result = SET_TRACE.get()?(module, function)?;
    if function != Object::none() {
        renew_opcode_tracing();
    }
    Some(result)
}

/// When two tools first share an event, CPython forgets who wanted each instruction of a code
/// object. `Pdb.set_trace` asks for those before it shares any with backedge, and would stop late.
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
    std::iter::successors(Thread::current().frame(), |frame| frame.address().read(FRAME_PREVIOUS))
        .filter(|frame| frame.address().read::<u8>(FRAME_OWNER) < FRAME_OWNED_BY_INTERPRETER)
        .filter_map(|frame| frame.address().read(FRAME_OBJECT))
        .for_each(|frame| _ = api::quietly(renew(frame)));
}

const FUNCTION: i32 = std::mem::offset_of!(ffi::PyMethodDef, ml_meth) as i32;

/// Makes a built-in function or method run `replacement`, and returns the C function that it ran
/// before. Nothing else about it changes.
pub(crate) fn redirect<F>(builtin: Object, replacement: F) -> F {
    let field = if builtin.ty() == crate::types::builtin() { BUILTIN_DEF } else { DESCRIPTOR_DEF };
    let original: Address = builtin.read(field);
    let copy = Address::of(Box::leak(Box::new(Cell::new(original.read::<ffi::PyMethodDef>(0)))));
    let unused = REDIRECTED.iter().find(|entry| entry.get().is_none());
    unused.expect("there is room for each redirected builtin").set(Some([copy, original]));
    HASH.get_or_init(|| {
        let slot = std::mem::offset_of!(ffi::PyTypeObject, tp_hash) as i32;
        crate::types::builtin().0.address().replace(slot, hash_as_before as Hash)
    });
    builtin.write(field, copy);
    copy.replace(FUNCTION, replacement)
}

type Hash = extern "C" fn(Object) -> isize;
type Redirection = Cell<Option<[Address; 2]>>;

static HASH: Global<OnceCell<Hash>> = Global::new(OnceCell::new());
/// The definition of each redirected builtin, and the one that it had.
static REDIRECTED: Global<[Redirection; 16]> = Global::new([const { Cell::new(None) }; 16]);

/// A builtin's hash depends on its C function, and it may have become a key before that changed.
extern "C" fn hash_as_before(builtin: Object) -> isize {
    let hash = || HASH.get().map_or(0, |hash| hash(builtin));
    let definition: Address = builtin.read(BUILTIN_DEF);
    let Some([_, original]) = REDIRECTED.iter().map_while(Cell::get).find(|&[copy, _]| copy == definition) else {
        return hash();
    };
    builtin.write(BUILTIN_DEF, original);
    let result = hash();
    builtin.write(BUILTIN_DEF, definition);
    result
}

/// A built-in function that CPython calls straight through `vectorcall`.
fn callback(name: &'static CStr, function: extern "C" fn(Object, Args, usize, usize) -> Raises) -> Raises {
    let definition = ffi::PyMethodDef {
        ml_name: name.as_ptr(),
        ml_flags: ffi::METH_FASTCALL | ffi::METH_KEYWORDS,
        ..ffi::PyMethodDef::zeroed()
    };
    let definition = Address::of(Box::leak(Box::new(Cell::new(definition))));
    definition.write(FUNCTION, function);
    let callback = api::PyCMethod_New(definition, None, None, None)?;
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
        let set_local_events = redirect(*original, on_set_local_events as extern "C" fn(Object, Args, usize) -> Raises);
        let is_original = |function: &Object| {
            function.ty() == crate::types::builtin()
                && Definition::of(*function).is_some_and(|it| it.name() == "settrace")
        };
        if let Some(function) = api::PySys_GetObject(c"settrace".as_ptr()).filter(is_original) {
            SET_TRACE.get_or_init(|| redirect(function, on_set_trace as api::Binary));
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
        (installed.set_local_events)(installed.monitoring, Args::of(&[numbers::small_int(TOOL), code.0, *events]), 3)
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
        || api::_PyInterpreterState_GetEvalFrameFunc(api::PyInterpreterState_Get())
            != api::_PyEval_EvalFrameDefault as *const () as usize
}
