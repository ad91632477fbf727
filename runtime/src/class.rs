//! Type objects, and what their slots say about their instances.

use std::cell::Cell;
use std::ffi::CStr;
use std::mem::offset_of;

use pyo3::ffi;

use crate::layout::*;
use crate::{Address, Global, Object, Owned, Raises, api, dict, name};

/// A borrowed type object.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(transparent)]
pub struct Type(pub Object);

macro_rules! builtin_types {
    ($($name:ident: $symbol:ident,)*) => {
        // SAFETY: these are exported type objects, of which only the address is taken.
        unsafe extern "C" {
            $(safe static $symbol: u8;)*
        }
        $(#[inline(always)]
        pub fn $name() -> Type {
            Type(Object::of_static(&raw const $symbol))
        })*
    };
}

/// The built-in types that backedge knows.
pub mod types {
    use crate::{Object, Type};

    builtin_types! {
        object: PyBaseObject_Type, metatype: PyType_Type, none: _PyNone_Type, bool: PyBool_Type,
        int: PyLong_Type, float: PyFloat_Type, complex: PyComplex_Type, str: PyUnicode_Type,
        bytes: PyBytes_Type, bytearray: PyByteArray_Type, list: PyList_Type, tuple: PyTuple_Type,
        dict: PyDict_Type, set: PySet_Type, frozenset: PyFrozenSet_Type, range: PyRange_Type,
        slice: PySlice_Type, cell: PyCell_Type, function: PyFunction_Type, method: PyMethod_Type,
        builtin: PyCFunction_Type, builtin_with_class: PyCMethod_Type, method_descriptor: PyMethodDescr_Type,
        member_descriptor: PyMemberDescr_Type, property: PyProperty_Type, module: PyModule_Type,
        static_method: PyStaticMethod_Type, class_method: PyClassMethod_Type, code: PyCode_Type,
        generator: PyGen_Type, coroutine: PyCoro_Type, super_: PySuper_Type, memoryview: PyMemoryView_Type,
        range_iterator: PyRangeIter_Type, list_iterator: PyListIter_Type, tuple_iterator: PyTupleIter_Type,
        list_reverse_iterator: PyListRevIter_Type, str_iterator: PyUnicodeIter_Type,
        bytes_iterator: PyBytesIter_Type, bytearray_iterator: PyByteArrayIter_Type,
        dict_keys: PyDictKeys_Type, dict_values: PyDictValues_Type, dict_items: PyDictItems_Type,
        dict_key_iterator: PyDictIterKey_Type, dict_value_iterator: PyDictIterValue_Type,
        dict_item_iterator: PyDictIterItem_Type, set_iterator: PySetIter_Type, enumerate: PyEnum_Type,
        zip: PyZip_Type, map: PyMap_Type, filter: PyFilter_Type, reversed: PyReversed_Type,
        callable_iterator: PyCallIter_Type, index_iterator: PySeqIter_Type,
    }

    /// The type of `iter("ascii")`, which CPython does not export.
    pub fn ascii_iterator() -> Type {
        static TYPE: crate::Global<std::cell::OnceCell<Type>> = crate::Global::new(std::cell::OnceCell::new());
        // The iterator is kept: to free it would ask for this very type.
        *TYPE.get_or_init(|| {
            crate::api::PyObject_GetIter(crate::name!(c"ascii")).expect("memory for an iterator").leak().ty()
        })
    }
}

/// The type `bytes`, unless `-b` has it warn when it is compared with text.
pub(crate) static QUIET_BYTES: Global<Cell<Option<Type>>> = Global::new(Cell::new(None));

/// Where instances keep an attribute.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Attribute {
    /// At this index of the inline values.
    Inline(u8),
    /// In a member of `__slots__`, at this offset.
    Slot(i32),
    /// At this index of a named tuple.
    TupleItem(usize),
    /// Nowhere: it is this object of the class, and an instance could shadow it.
    Class(Object),
    /// Behind a property with this getter and setter.
    Property(Option<Object>, Option<Object>),
    /// Behind this data descriptor, with this `__get__` of Python.
    Descriptor(Object, Object),
    /// In a dict, if anywhere; no descriptor is involved.
    Dict,
}

impl Type {
    #[inline(always)]
    pub(crate) fn slots<'a>(self) -> &'a ffi::PyTypeObject {
        &self.0.address().slice(1)[0]
    }

    pub(crate) fn raw_name<'a>(self) -> &'a [u8] {
        // SAFETY: `tp_name` is a C string for as long as the type lives.
        unsafe { CStr::from_ptr(self.slots().tp_name) }.to_bytes()
    }

    pub fn name(self) -> String {
        String::from_utf8_lossy(self.raw_name()).into_owned()
    }

    #[inline(always)]
    pub fn has(self, flag: u64) -> bool {
        self.0.read::<u64>(TYPE_FLAGS) & flag != 0
    }

    /// Whether the type can be neither freed nor changed, nor left by its instances.
    #[inline(always)]
    pub fn is_permanent(self) -> bool {
        !self.has(ffi::Py_TPFLAGS_HEAPTYPE)
    }

    #[inline]
    pub fn is_subtype(self, base: Type) -> bool {
        self == base || api::PyType_IsSubtype(self, base) != 0
    }

    /// Whether an instance holds no references and runs no Python code, freed, hashed or compared.
    #[inline(always)]
    pub fn is_leaf(self) -> bool {
        self == types::float()
            || self == types::int()
            || self == types::str()
            || self == types::bool()
            || self == types::none()
            || self == types::complex()
            || self == types::range()
            || Some(self) == QUIET_BYTES.get()
    }

    /// A number that changes whenever the type or one of its bases does.
    pub fn version(self) -> Option<u32> {
        (api::PyUnstable_Type_AssignVersionTag(self) != 0).then(|| self.0.read(TYPE_VERSION))
    }

    pub fn lookup(self, name: Object) -> Option<Object> {
        api::_PyType_Lookup(self, name)
    }

    /// The method of C that an instance has under this name, unless it was made for some other type.
    pub fn builtin_method(self, name: &str) -> Option<Object> {
        let applies =
            |found: &Object| found.ty() == types::method_descriptor() && self.is_subtype(found.read(DESCRIPTOR_TYPE));
        self.lookup(Owned::name_of(name)).filter(applies)
    }

    /// What `super(class, instance).name` finds for an instance of this type, if that is simple to tell.
    pub fn lookup_after(self, class: Type, name: Object) -> Option<Object> {
        let order = Object::of_static(self.slots().tp_mro).tuple_items();
        let rest = order.iter().skip_while(|&&base| base != class.0).skip(1);
        let find =
            |&base: &Object| api::PyType_GetDict(Type(base)).map_or(dict::UNDECIDED, |own| dict::find(*own, name));
        let found = rest.map(find).find(|&found| found != dict::ABSENT)?;
        (found != dict::UNDECIDED).then(|| Address(found).read(0))
    }

    /// The special method `name`, if it is written in Python.
    pub fn python_method(self, name: Object) -> Option<Object> {
        if self.is_permanent() {
            return None;
        }
        self.lookup(name).filter(|method| method.ty() == types::function())
    }

    /// Whether the type takes `name` unchanged from `base`.
    pub fn inherits(self, base: Type, name: Object) -> bool {
        self == base || (self.is_subtype(base) && self.lookup(name) == base.lookup(name))
    }

    pub fn is_descriptor(self) -> bool {
        self.slots().tp_descr_get.is_some() || self.slots().tp_descr_set.is_some()
    }

    /// Whether attributes of this type are looked up as methods: called with their owner first.
    pub fn binds_as_method(self) -> bool {
        self.has(ffi::Py_TPFLAGS_METHOD_DESCRIPTOR)
    }

    #[inline(always)]
    pub fn is_metatype(self) -> bool {
        self.has(ffi::Py_TPFLAGS_TYPE_SUBCLASS)
    }

    pub fn is_exception(self) -> bool {
        self.has(ffi::Py_TPFLAGS_BASE_EXC_SUBCLASS)
    }

    /// Whether this is `set` or `frozenset` itself.
    #[inline(always)]
    pub fn is_set(self) -> bool {
        self == types::set() || self == types::frozenset()
    }

    /// Whether this is a class of exceptions whose instances only keep their arguments, and are
    /// made and freed without Python code.
    pub fn takes_any_arguments(self) -> bool {
        let native = self.native_base();
        let simple = [
            api::PyExc_Exception,
            api::PyExc_ValueError,
            api::PyExc_KeyError,
            api::PyExc_IndexError,
            api::PyExc_TypeError,
            api::PyExc_RuntimeError,
            api::PyExc_StopIteration,
            api::PyExc_ZeroDivisionError,
        ];
        simple.contains(&native.0)
            && self.0.ty() == types::metatype()
            && !self.has_finalizer()
            && [name!(c"__new__"), name!(c"__init__")].into_iter().all(|method| self.inherits(native, method))
    }

    pub fn has_finalizer(self) -> bool {
        self.slots().tp_finalize.is_some() || self.slots().tp_del.is_some()
    }

    /// Whether every instance is true.
    pub fn is_always_true(self) -> bool {
        self.lookup(name!(c"__bool__")).is_none() && self.lookup(name!(c"__len__")).is_none()
    }

    /// Whether no instance can claim another class through `__class__`.
    pub fn tells_its_class(self) -> bool {
        self.inherits(types::object(), name!(c"__class__")) && self.has_ordinary_reading()
    }

    fn has_ordinary_reading(self) -> bool {
        self.slots().tp_getattro.map(|f| f as usize) == Some(api::PyObject_GenericGetAttr as *const () as usize)
            || self.python_method(name!(c"__getattr__")).is_some()
                && self.inherits(types::object(), name!(c"__getattribute__"))
    }

    /// Whether the nearest base that is not a Python class is `object`.
    pub fn is_plain_class(self) -> bool {
        !self.is_permanent() && self.native_base() == types::object()
    }

    /// The nearest base that does not free its instances as Python classes do.
    #[inline]
    pub fn native_base(self) -> Type {
        let mut class = self;
        while class.slots().tp_dealloc.map(|f| f as usize) == Some(crate::release::class_deallocator()) {
            class = Type(Object::of_static(class.slots().tp_base));
        }
        class
    }

    /// Whether calling the type does no more than allocate an instance and run its `__init__`.
    pub fn is_simply_made(self) -> bool {
        self.is_plain_class()
            && self.0.ty().inherits(types::metatype(), name!(c"__call__"))
            && self.slots().tp_new.map(|f| f as usize) == types::object().slots().tp_new.map(|f| f as usize)
            && self.slots().tp_vectorcall.is_none()
            && !self.has(ffi::Py_TPFLAGS_IS_ABSTRACT)
    }

    /// The Python `__init__` of such a type.
    pub fn initializer(self) -> Option<Object> {
        self.python_method(name!(c"__init__")).filter(|_| self.is_simply_made())
    }

    /// The Python `__new__`, if calling the type does no more than run it.
    pub fn constructor(self) -> Option<Object> {
        let is_simple = self.0.ty().inherits(types::metatype(), name!(c"__call__"))
            && self.inherits(types::object(), name!(c"__init__"));
        Self::unwrap_method(
            self.lookup(name!(c"__new__")).filter(|found| is_simple && found.ty() == types::static_method())?,
        )
    }

    /// The offset of an instance's inline values.
    pub fn inline_values(self) -> Option<i32> {
        self.has(INLINE_VALUES_FLAG).then(|| self.slots().tp_basicsize as i32)
    }

    /// Sorts the offsets of an instance's attributes in the order that they are released: the slots of
    /// each class from the most derived, and then the inline values.
    pub fn release_rank(self, offset: i32) -> (usize, i32) {
        let bases = std::iter::successors(Some(self), |class| Object::at(class.slots().tp_base.addr()).map(Type));
        let owners = bases.take_while(|class| class.slots().tp_basicsize > offset as isize).count();
        (if owners == 0 { usize::MAX } else { owners }, offset)
    }

    /// The attribute names that instances with inline values share. They only grow.
    pub fn shared_keys(self) -> Address {
        self.0.read(TYPE_SHARED_KEYS)
    }

    /// How many slots an instance has, if it has nothing else and they are all of one class of Python.
    #[inline(always)]
    pub(crate) fn bare_slots(self) -> Option<usize> {
        let base = Type(Object::at(self.slots().tp_base.addr())?);
        let is_bare = self.has(ffi::Py_TPFLAGS_HAVE_GC)
            && !self.instances_have_dict()
            && self.slots().tp_weaklistoffset == 0
            && base.slots().tp_basicsize == OBJECT_BODY as isize;
        (is_bare && self.is_plain_class()).then(|| (self.slots().tp_basicsize as usize - OBJECT_BODY as usize) / 8)
    }

    pub fn instances_have_dict(self) -> bool {
        self.has(MANAGED_DICT_FLAG) || self.slots().tp_dictoffset != 0
    }

    /// Where the ordinary attribute rules find `name`, unless the type has rules of its own.
    pub fn attribute(self, name: Object, writing: bool) -> Option<Attribute> {
        let is_ordinary = if writing {
            self.slots().tp_setattro.map(|f| f as usize) == Some(api::PyObject_GenericSetAttr as *const () as usize)
        } else {
            self.has_ordinary_reading()
        };
        is_ordinary.then(|| self.ordinary_attribute(name, writing))?
    }

    /// The same, whatever rules the type has.
    pub fn ordinary_attribute(self, name: Object, writing: bool) -> Option<Attribute> {
        let found = self.lookup(name);
        if let Some(found) = found {
            let class = found.ty();
            if class == types::member_descriptor() {
                let member = &found.read::<Address>(DESCRIPTOR_DEF).slice::<ffi::PyMemberDef>(1)[0];
                let plain = member.type_code == ffi::Py_T_OBJECT_EX && member.flags == 0;
                return (plain && self.is_subtype(found.read(DESCRIPTOR_TYPE)))
                    .then_some(Attribute::Slot(member.offset as i32));
            }
            if class == types::property() {
                let part = |name| found.attribute(name).map(|part| *part).filter(|part| part.ty() == types::function());
                // With `__getattr__`, an AttributeError from the getter would have to reach it.
                return self
                    .lookup(name!(c"__getattr__"))
                    .is_none()
                    .then(|| Attribute::Property(part(c"fget"), part(c"fset")));
            }
            if class.has(ffi::Py_TPFLAGS_IMMUTABLETYPE)
                && self.is_subtype(types::tuple())
                && class.name() == "collections._tuplegetter"
            {
                return (!writing).then(|| Attribute::TupleItem(found.read(OBJECT_BODY)));
            }
            if class.slots().tp_descr_set.is_some() {
                let getter = class
                    .python_method(name!(c"__get__"))
                    .filter(|_| !writing && self.lookup(name!(c"__getattr__")).is_none());
                return getter.map(|getter| Attribute::Descriptor(found, getter));
            }
        }
        let inline = self.inline_values().and_then(|_| dict::shared_index(self.shared_keys(), name));
        Some(match (inline, found) {
            (Some(index), _) => Attribute::Inline(index),
            (None, Some(found)) => Attribute::Class(found),
            (None, None) => Attribute::Dict,
        })
    }

    /// The function inside a `staticmethod` or `classmethod`.
    pub fn unwrap_method(wrapper: Object) -> Option<Object> {
        wrapper.attribute(c"__func__").map(|function| *function).filter(|function| function.ty() == types::function())
    }

    /// Whether this is a class of Python whose operator is only its methods, with nothing to
    /// concatenate or repeat if they decline.
    pub fn has_plain_operators(self, adds: bool, multiplies: bool) -> bool {
        let slots = Address(self.slots().tp_as_sequence.expose_provenance());
        let has = |offset: usize| slots != Address::NULL && slots.read::<usize>(offset as i32) != 0;
        let falls_back = adds && has(offset_of!(ffi::PySequenceMethods, sq_concat))
            || multiplies && has(offset_of!(ffi::PySequenceMethods, sq_repeat));
        !self.is_permanent() && [types::object(), types::tuple()].contains(&self.native_base()) && !falls_back
    }

    pub fn is_iterable(self) -> bool {
        self.slots().tp_iter.is_some()
    }

    /// Whether `iter()` of an instance is the instance.
    pub fn iterates_itself(self) -> bool {
        self.slots().tp_iter.map(|f| f as usize) == Some(api::PyObject_SelfIter as *const () as usize)
            && self.slots().tp_iternext.is_some()
    }

    pub fn is_iterator(self) -> bool {
        self.lookup(name!(c"__next__")).is_some()
    }

    /// Whether `==` of instances is `is`.
    #[inline]
    pub fn compares_by_identity(self) -> bool {
        self.compares_as(types::object()) || self == types::none()
    }

    /// Whether instances are compared by the C function that compares those of `base`.
    #[inline]
    pub fn compares_as(self, base: Type) -> bool {
        self.slots().tp_richcompare.map(|f| f as usize) == base.slots().tp_richcompare.map(|f| f as usize)
    }

    /// Whether this is a built-in type that declines comparisons with anything but its own kind.
    #[inline]
    pub fn compares_within_kind(self) -> bool {
        self.is_leaf() || self == types::list() || self == types::dict() || self.compares_as(types::tuple())
    }

    /// Whether the two are such types, of different kinds.
    #[inline]
    pub fn is_never_equal_to(self, other: Type) -> bool {
        let is_number = |class| [types::int(), types::float(), types::bool(), types::complex()].contains(&class);
        self.compares_within_kind()
            && other.compares_within_kind()
            && !self.compares_as(other)
            && !(is_number(self) && is_number(other))
    }

    /// Whether an instance is hashed without Python code, as far as its own type decides.
    #[inline]
    pub fn has_simple_hash(self) -> bool {
        let hashes_as =
            |base: Type| self.slots().tp_hash.map(|f| f as usize) == base.slots().tp_hash.map(|f| f as usize);
        self.is_leaf()
            || hashes_as(types::object())
            || [types::tuple(), types::int(), types::str()]
                .into_iter()
                .any(|base| hashes_as(base) && self.compares_as(base))
    }

    /// Whether a class pattern of this type binds the subject itself.
    pub fn matches_itself(self) -> bool {
        self.has(MATCH_SELF_FLAG)
    }

    /// Whether this is the type of an extension module that has one of these names.
    pub fn is_one_of(self, names: &[&str]) -> bool {
        let own = |index: usize| Address(self.slots().tp_name.expose_provenance() + index).read::<u8>(0);
        let is_own = |name: &&str| name.bytes().chain([0]).enumerate().all(|(index, byte)| byte == own(index));
        self.has(ffi::Py_TPFLAGS_IMMUTABLETYPE) && names.iter().any(is_own)
    }

    pub fn is_deque(self) -> bool {
        self.is_one_of(&["collections.deque"])
    }

    pub fn is_list_or_tuple(self) -> bool {
        self == types::list() || self == types::tuple()
    }

    pub fn is_defaultdict(self) -> bool {
        self.is_one_of(&["collections.defaultdict"])
    }

    /// Whether a step runs no Python code.
    pub fn is_quiet_iterator(self) -> bool {
        self.is_one_of(&[
            "collections._deque_iterator",
            "collections._deque_reverse_iterator",
            "itertools.product",
            "itertools.combinations",
            "itertools.permutations",
            "itertools.combinations_with_replacement",
            "itertools.repeat",
        ])
    }

    #[inline]
    pub fn iternext(self) -> Option<extern "C" fn(Object) -> Raises> {
        self.0.read(offset_of!(ffi::PyTypeObject, tp_iternext) as i32)
    }
}

/// A reference to a type that does not keep it alive.
#[derive(Clone, Debug)]
pub struct WeakType {
    class: Type,
    /// CPython's own shared weak reference, for a type that can die.
    reference: Option<std::rc::Rc<Owned>>,
}

impl WeakType {
    pub fn new(class: Type) -> Option<Self> {
        let reference =
            if class.is_permanent() { None } else { Some(api::quietly(api::PyWeakref_NewRef(class.0, None))?.into()) };
        Some(Self { class, reference })
    }

    /// Compares addresses only, so a later type may be mistaken for a dead one.
    #[inline]
    pub fn is(&self, class: Type) -> bool {
        self.class == class
    }

    pub fn get(&self) -> Option<Type> {
        let alive = self.reference.as_ref().is_none_or(|reference| api::PyWeakref_GetRef(***reference, &mut None) > 0);
        alive.then_some(self.class)
    }
}
