//! References to Python objects. Ownership is a type.

use std::ffi::CStr;
use std::num::NonZeroUsize;
use std::ops::Deref;

use pyo3::{Bound, PyAny, Python};

use crate::layout::*;
use crate::{Address, Type, api, native, numbers, types};

/// A borrowed reference.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
#[repr(transparent)]
pub struct Object(NonZeroUsize);

impl std::fmt::Debug for Object {
    /// Runs no Python code.
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self.ty() {
            class if class == types::str() => write!(f, "{:?}", self.text()),
            class if class == types::float() => write!(f, "{:?}", self.float()),
            class
                if class == types::int()
                    && let Some(value) = numbers::value(*self) =>
            {
                write!(f, "{value}")
            }
            class => write!(f, "<{}>", class.name()),
        }
    }
}

/// A strong reference. Passing one to C gives it away.
#[derive(Debug)]
#[repr(transparent)]
pub struct Owned(Object);

/// A new reference, or `None` with an exception set.
pub type Raises = Option<Owned>;

impl Object {
    #[inline(always)]
    pub fn at(address: usize) -> Option<Self> {
        NonZeroUsize::new(address).map(Self)
    }

    #[inline(always)]
    pub(crate) fn of_static<T>(object: *const T) -> Self {
        Self(NonZeroUsize::new(object.expose_provenance()).unwrap_or(NonZeroUsize::MAX))
    }

    pub fn of<T>(bound: &Bound<'_, T>) -> Self {
        Self::of_static(bound.as_ptr())
    }

    pub fn bind(self, py: Python<'_>) -> Bound<'_, PyAny> {
        // SAFETY: the object is alive, and PyO3 takes a reference of its own.
        unsafe { Bound::from_borrowed_ptr(py, std::ptr::with_exposed_provenance_mut(self.0.get())) }
    }

    #[inline(always)]
    pub fn none() -> Self {
        Self::of_static(&raw const api::_Py_NoneStruct)
    }

    pub fn not_implemented() -> Self {
        Self::of_static(&raw const api::_Py_NotImplementedStruct)
    }

    #[inline(always)]
    pub fn bool(value: bool) -> Self {
        Self::of_static(if value { &raw const api::_Py_TrueStruct } else { &raw const api::_Py_FalseStruct })
    }

    #[inline(always)]
    pub fn address(self) -> Address {
        Address(self.0.get())
    }

    #[inline(always)]
    pub fn read<T>(self, offset: i32) -> T {
        self.address().read(offset)
    }

    #[inline(always)]
    pub fn write<T>(self, offset: i32, value: T) {
        self.address().write(offset, value);
    }

    #[inline(always)]
    pub fn ty(self) -> Type {
        self.read(OBJECT_TYPE)
    }

    /// Negative for an immortal object.
    #[inline(always)]
    pub fn references(self) -> i32 {
        self.read(0)
    }

    #[inline(always)]
    pub fn is_immortal(self) -> bool {
        self.references() < 0
    }

    #[inline(always)]
    pub fn own(self) -> Owned {
        if !self.is_immortal() {
            self.write(0, self.references().wrapping_add(1));
        }
        Owned(self)
    }

    /// Takes over a reference that the caller holds in untyped form.
    #[inline(always)]
    pub fn adopt(self) -> Owned {
        Owned(self)
    }

    /// The length of a list, tuple, bytes or bytearray.
    #[inline(always)]
    pub fn size(self) -> usize {
        self.read(OBJECT_SIZE)
    }

    #[inline(always)]
    pub fn tuple_items<'a>(self) -> &'a [Object] {
        self.address().offset(TUPLE_ITEMS).slice(self.size())
    }

    #[inline(always)]
    pub fn list_items<'a>(self) -> &'a [Object] {
        self.read::<Address>(LIST_ITEMS).slice(self.size())
    }

    pub fn bytes<'a>(self) -> &'a [u8] {
        self.address().offset(BYTES_DATA).slice(self.size())
    }

    #[inline(always)]
    pub fn float(self) -> f64 {
        self.read(FLOAT_VALUE)
    }

    /// A str's text, with lone surrogates replaced.
    pub fn text(self) -> String {
        let code_points = (0..self.read(STR_LENGTH)).map(|index| crate::text::code_point(self, index));
        code_points.map(|point| char::from_u32(point).unwrap_or(char::REPLACEMENT_CHARACTER)).collect()
    }

    pub fn attribute(self, name: &CStr) -> Raises {
        api::PyObject_GetAttrString(self, name.as_ptr())
    }

    pub fn call(self, arguments: &[Object]) -> Raises {
        api::PyObject_Vectorcall(self, Args::of(arguments), arguments.len(), None)
    }

    pub fn as_type(self) -> Option<Type> {
        self.ty().is_metatype().then_some(Type(self))
    }
}

impl Owned {
    /// Gives the reference away in untyped form.
    #[inline(always)]
    pub fn leak(self) -> Object {
        std::mem::ManuallyDrop::new(self).0
    }

    pub fn int(value: i64) -> Raises {
        api::PyLong_FromLong(value)
    }

    pub fn tuple(items: &[Object]) -> Raises {
        crate::sequences::tuple_with(items)
    }

    /// An interned str that is never freed.
    pub fn name(text: &CStr) -> Object {
        api::PyUnicode_InternFromString(text.as_ptr()).expect("memory for a short name").leak()
    }

    /// The same, for a name that is known only at run time.
    pub fn name_of(name: &str) -> Object {
        Self::name(&std::ffi::CString::new(name).expect("a name has no NUL"))
    }
}

impl Deref for Owned {
    type Target = Object;

    #[inline(always)]
    fn deref(&self) -> &Object {
        &self.0
    }
}

impl Drop for Owned {
    #[inline(always)]
    fn drop(&mut self) {
        let references = self.references();
        if references == 1 {
            crate::release::free(self.0);
        } else if references > 0 {
            self.write(0, references - 1);
        }
    }
}

/// A C array of borrowed references, whose length the callee knows.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Args(pub Address);

impl Args {
    pub fn of<T>(items: &[T]) -> Self {
        const { assert!(size_of::<T>() == size_of::<Object>()) };
        Self(Address(items.as_ptr().expose_provenance()))
    }

    #[inline(always)]
    pub fn at(self, index: usize) -> Object {
        self.0.word(index).read(0)
    }

    /// An entry that may be null, or native code's marker for that.
    #[inline(always)]
    pub fn optional(self, index: usize) -> Option<Object> {
        self.0.word(index).read::<Option<Object>>(0).filter(|&object| object != native::unbound())
    }

    /// Takes over an array of references that nothing else will read, in which the marker for null becomes null.
    #[inline(always)]
    pub fn owned<'a>(self, count: usize) -> &'a mut [Option<Owned>] {
        (0..count).for_each(|index| self.0.word(index).write(0, self.optional(index)));
        // SAFETY: the array has this many words, each now null or a reference, and the caller gives it up.
        unsafe { std::slice::from_raw_parts_mut(std::ptr::with_exposed_provenance_mut(self.0.0), count) }
    }

    #[inline(always)]
    pub fn skip(self, count: usize) -> Self {
        Self(self.0.word(count))
    }

    #[inline(always)]
    pub fn take<'a>(self, count: usize) -> &'a [Object] {
        self.0.slice(count)
    }
}

/// An interned name, made once.
#[macro_export]
macro_rules! name {
    ($text:literal) => {{
        static NAME: $crate::Global<std::cell::OnceCell<$crate::Object>> =
            $crate::Global::new(std::cell::OnceCell::new());
        *NAME.get_or_init(|| $crate::Owned::name($text))
    }};
}
