//! Code objects and functions.

use std::cell::{OnceCell, RefCell};
use std::ffi::CStr;

use pyo3::ffi;
use rustc_hash::{FxBuildHasher, FxHashMap};

use crate::layout::*;
use crate::{Address, Global, Object, Owned, Raises, api, hooks, name};

/// A borrowed code object.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(transparent)]
pub struct CodeObject(pub Object);

impl CodeObject {
    #[inline(always)]
    pub fn of_function(function: Object) -> Self {
        function.read(FUNCTION_CODE)
    }

    #[inline(always)]
    fn count(self, offset: i32) -> usize {
        self.0.read::<i32>(offset) as usize
    }

    fn has(self, flags: i32) -> bool {
        self.0.read::<i32>(CODE_FLAGS) & flags != 0
    }

    /// The bytecode, without specialised or instrumented opcodes.
    pub fn bytecode(self) -> Raises {
        api::PyCode_GetCode(self.0)
    }

    pub fn constants<'a>(self) -> &'a [Object] {
        self.0.read::<Object>(CODE_CONSTANTS).tuple_items()
    }

    pub fn names<'a>(self) -> &'a [Object] {
        self.0.read::<Object>(CODE_NAMES).tuple_items()
    }

    /// The names of the arguments, other locals, cells and free variables.
    pub fn local_names<'a>(self) -> &'a [Object] {
        self.0.read::<Object>(CODE_LOCAL_NAMES).tuple_items()
    }

    pub fn exception_table<'a>(self) -> &'a [u8] {
        self.0.read::<Object>(CODE_EXCEPTION_TABLE).bytes()
    }

    #[inline(always)]
    pub fn locals(self) -> usize {
        self.count(CODE_LOCALS)
    }

    /// The size of its frames.
    #[inline(always)]
    pub(crate) fn frame_words(self) -> usize {
        self.0.read::<i32>(CODE_FRAME_SIZE) as usize
    }

    /// Does `action`, which runs no Python code, as if `function` still had this code.
    pub fn standing_in<T>(self, function: Object, action: impl FnOnce() -> T) -> T {
        let current = function.address().replace(FUNCTION_CODE, self);
        let result = action();
        function.write(FUNCTION_CODE, current);
        result
    }

    pub fn positional(self) -> usize {
        self.count(CODE_ARGUMENTS)
    }

    /// The length of its bytecode.
    #[inline(always)]
    pub fn units(self) -> u32 {
        self.0.size() as u32
    }

    pub fn positional_only(self) -> usize {
        self.count(CODE_POSITIONAL_ONLY)
    }

    pub fn keyword_only(self) -> usize {
        self.count(CODE_KEYWORD_ONLY)
    }

    pub fn has_star_args(self) -> bool {
        self.has(ffi::CO_VARARGS)
    }

    /// How many locals a call fills.
    pub fn parameters(self) -> usize {
        self.positional()
            + self.keyword_only()
            + usize::from(self.has_star_args())
            + usize::from(self.has_star_keywords())
    }

    pub fn has_star_keywords(self) -> bool {
        self.has(ffi::CO_VARKEYWORDS)
    }

    /// Whether this is the code of a function, not of a module or class body.
    pub fn is_function(self) -> bool {
        self.has(ffi::CO_OPTIMIZED)
    }

    pub fn is_generator(self) -> bool {
        self.has(ffi::CO_GENERATOR)
    }

    pub fn is_async(self) -> bool {
        self.has(ffi::CO_COROUTINE | ffi::CO_ASYNC_GENERATOR | ffi::CO_ITERABLE_COROUTINE)
    }

    /// Whether the code mentions its own name, other than a special method does for `super()`.
    pub fn may_recurse(self) -> bool {
        let name = self.name();
        (self.names().contains(&name) || self.local_names().contains(&name))
            && !self.names().contains(&name!(c"super"))
            && !name.text().ends_with("__")
    }

    pub(crate) fn name(self) -> Object {
        self.0.read(CODE_NAME)
    }

    pub fn file(self) -> String {
        self.0.read::<Object>(CODE_FILE).text()
    }

    pub fn qualified_name(self) -> String {
        self.0.read::<Object>(CODE_QUALIFIED_NAME).text()
    }

    /// The source line of a code unit, or 0 if it has none.
    pub fn line(self, unit: u32) -> u32 {
        api::PyCode_Addr2Line(self.0, unit as i32 * 2).max(0) as u32
    }

    /// What `instr_ptr` holds while a frame is at this code unit.
    #[inline(always)]
    pub fn instruction(self, unit: u32) -> Address {
        self.0.address().offset(CODE_UNITS + unit as i32 * 2)
    }

    /// Whether another tool has asked for events from this code alone.
    pub fn is_watched(self) -> bool {
        let monitoring: Address = self.0.read(CODE_MONITORING);
        monitoring != Address::NULL && {
            let tools = monitoring.offset(MONITORING_LOCAL_TOOLS).slice::<u8>(MONITORING_LOCAL_EVENTS);
            tools.iter().any(|tools| tools & !(1 << hooks::TOOL) != 0)
        }
    }
}

/// Makes a function, as `MAKE_FUNCTION` does.
pub fn make_function(code: Object, globals: Object) -> Raises {
    let function = api::PyFunction_New(code, globals)?;
    api::_PyFunction_SetVersion(*function, code.read(CODE_VERSION));
    Some(function)
}

/// Compiles one `def` whose globals are `namespace`, without running any code.
pub fn compile_function(source: &CStr, namespace: Object) -> Raises {
    let module = api::Py_CompileString(source.as_ptr(), c"<backedge>".as_ptr(), ffi::Py_file_input)?;
    // The code of its annotations comes first.
    let code = CodeObject(*module).constants().iter().rfind(|constant| constant.ty() == crate::types::code())?;
    make_function(*code, namespace)
}

/// An empty namespace, out of reach of the program's own builtins.
pub fn private_namespace() -> Raises {
    let namespace = api::PyDict_New()?;
    api::status(api::PyDict_SetItem(*namespace, name!(c"__builtins__"), *api::PyDict_New()?))?;
    Some(namespace)
}

/// Keeps a `T` for each code object, until that is freed. There can be only one of these.
///
/// This does not use `co_extra`: CPython refuses to share code that has any with a subinterpreter,
/// and calls every other extension's free function for it.
pub struct Attachment<T>(Global<RefCell<FxHashMap<CodeObject, Box<T>>>>);

impl<T: Default> Attachment<T> {
    pub const fn unregistered() -> Self {
        Self(Global::new(RefCell::new(FxHashMap::with_hasher(FxBuildHasher))))
    }

    /// Claims one of the interpreter's code watchers. False if none is left.
    pub fn register(&'static self) -> bool {
        type Forget = Box<dyn Fn(CodeObject)>;
        static FORGET: Global<OnceCell<Forget>> = Global::new(OnceCell::new());
        extern "C" fn notify(event: i32, code: Object) -> i32 {
            const DESTROY: i32 = 1;
            if let Some(forget) = FORGET.get().filter(|_| event == DESTROY) {
                hooks::contain_panic(|| forget(CodeObject(code)));
            }
            0
        }
        let forget = |code| {
            let data = self.0.borrow_mut().remove(&code);
            drop(data);
        };
        FORGET.get().is_some()
            || api::quietly(api::status(api::PyCode_AddWatcher(notify))).is_some()
                && FORGET.set(Box::new(forget)).is_ok()
    }

    /// The code's data, which lives as long as the code does.
    #[inline]
    pub fn get<'a>(&self, code: CodeObject) -> Option<&'a T> {
        Address::of::<T>(self.0.try_borrow_mut().ok()?.entry(code).or_default()).slice(1).first()
    }

    /// The same for code that may have been freed, if it has any data.
    pub fn existing<'a>(&self, code: CodeObject) -> Option<&'a T> {
        Address::of::<T>(self.0.try_borrow().ok()?.get(&code)?).slice(1).first()
    }
}

/// A function or method written in C.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Definition(pub Address);

impl Definition {
    /// The definition behind a built-in function, a bound built-in method or a method descriptor.
    #[inline]
    pub fn of(callable: Object) -> Option<Self> {
        let class = callable.ty();
        if class == crate::types::builtin() {
            Some(Self(callable.read(BUILTIN_DEF)))
        } else {
            (class == crate::types::method_descriptor()).then(|| Self(callable.read(DESCRIPTOR_DEF)))
        }
    }

    pub(crate) fn fields<'a>(self) -> &'a ffi::PyMethodDef {
        &self.0.slice(1)[0]
    }

    pub fn name<'a>(self) -> &'a str {
        // SAFETY: `ml_name` is a C string that outlives every function made from it.
        unsafe { CStr::from_ptr(self.fields().ml_name) }.to_str().unwrap_or_default()
    }

    /// The C function, and how it takes `count` positional arguments after its receiver.
    pub fn entry(self, count: usize) -> Option<(usize, Convention)> {
        let convention = match (self.fields().ml_flags & !ffi::METH_COEXIST, count) {
            (ffi::METH_NOARGS, 0) | (ffi::METH_O, 1) => Convention::Direct,
            (flags, _) if flags & !ffi::METH_KEYWORDS == ffi::METH_FASTCALL => Convention::Array,
            _ => return None,
        };
        Some((self.0.read(std::mem::offset_of!(ffi::PyMethodDef, ml_meth) as i32), convention))
    }
}

/// How a C function takes its arguments.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Convention {
    /// The receiver, and one argument or null.
    Direct,
    /// The receiver, an array, its length, and null for no keywords.
    Array,
}

/// A module that the program has already imported.
pub fn loaded_module(name: Object) -> Option<Object> {
    crate::dict::get(api::PyImport_GetModuleDict(), name).filter(|module| module.ty() == crate::types::module())
}

/// Where a C callable comes from: its module's name, or the name of the type that defines it.
pub fn origin(callable: Object) -> Option<String> {
    if callable.ty() == crate::types::method_descriptor() {
        return Some(callable.read::<crate::Type>(DESCRIPTOR_TYPE).name());
    }
    let receiver = callable.read::<Option<Object>>(BUILTIN_SELF)?;
    if receiver.ty().is_metatype() && Definition::of(callable)?.name() == "__new__" {
        return Some("type".into());
    } else if Some(receiver) == crate::private::owner() {
        return Some("backedge".into());
    } else if receiver.ty() == crate::types::module() {
        return module_name(receiver);
    }
    let descriptor = receiver.ty().builtin_method(Definition::of(callable)?.name())?;
    (Definition::of(descriptor) == Definition::of(callable)).then(|| origin(descriptor))?
}

/// The name that a C module was compiled with, which a program cannot change, if it is the
/// top-level module of that name. A package's own `math` is compiled with that name too.
fn module_name(module: Object) -> Option<String> {
    // SAFETY: `module` is a module, and the definition of a C module is static.
    let name = unsafe {
        let definition = ffi::PyModule_GetDef(std::ptr::with_exposed_provenance_mut(module.address().0)).as_ref()?;
        CStr::from_ptr(definition.m_name)
    };
    // From 3.15, the functions of `math` that take ints have a module of their own.
    let (key, name) = if name == c"math.integer" { (c"_math_integer", c"math") } else { (name, name) };
    let key = api::quietly(api::PyUnicode_InternFromString(key.as_ptr()))?;
    (loaded_module(*key) == Some(module)).then(|| name.to_string_lossy().into_owned())
}

/// One of the original builtins, unless the program has put something in its place. The
/// interpreter's own copy of the builtins keeps it alive.
pub fn builtin(name: &CStr) -> Option<Object> {
    let module = loaded_module(name!(c"builtins"))?;
    let found = crate::dict::get(module.read(MODULE_DICT), Owned::name(name))?;
    let original = Definition::of(found)?.name().as_bytes() == name.to_bytes() && origin(found)? == "builtins";
    original.then_some(found)
}

/// Whether nobody has replaced the C function that calls `function`.
#[inline]
pub fn is_called_normally(function: Object) -> bool {
    static NORMAL: Global<OnceCell<Option<usize>>> = Global::new(OnceCell::new());
    let fresh = || {
        Some(
            api::quietly(api::PyFunction_New(function.read(FUNCTION_CODE), function.read(FUNCTION_GLOBALS)))?
                .read(FUNCTION_VECTORCALL),
        )
    };
    *NORMAL.get_or_init(fresh) == Some(function.read(FUNCTION_VECTORCALL))
}
