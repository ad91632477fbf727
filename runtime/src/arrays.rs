//! Typed arrays: `array.array`, `memoryview`, and NumPy's, without depending on NumPy.
//!
//! None of their structs is in a header that backedge builds against, except `memoryview`'s, so an
//! array is described only after its fields have been compared with what its buffer reports.

use std::cell::{Cell, OnceCell};

use pyo3::ffi;

use crate::layout::*;
use crate::reserve::allocated;
use crate::{Address, Global, Object, Owned, Type, api, name, types};

/// The type of an array's elements.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Element {
    /// An integer of this many bytes.
    Signed(u8),
    Unsigned(u8),
    /// A float of this many bytes.
    Float(u8),
    Bool,
}

impl Element {
    pub fn bytes(self) -> u8 {
        match self {
            Self::Signed(bytes) | Self::Unsigned(bytes) | Self::Float(bytes) => bytes,
            Self::Bool => 1,
        }
    }

    fn of_format(format: &[u8], bytes: u8) -> Option<Self> {
        Some(match format {
            [b'b' | b'h' | b'i' | b'l' | b'q'] => Self::Signed(bytes),
            [b'B' | b'H' | b'I' | b'L' | b'Q'] => Self::Unsigned(bytes),
            [b'f' | b'd'] => Self::Float(bytes),
            [b'?'] => Self::Bool,
            _ => return None,
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Family {
    Array,
    Memoryview,
    Numpy,
}

/// What native code needs to know to index one kind of array.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Description {
    pub family: Family,
    pub element: Element,
    pub dimensions: u8,
    /// The value of `format` for every array of this kind.
    pub format: usize,
    pub class: Type,
}

pub const ARRAY_DATA: i32 = OBJECT_SIZE + 8;
pub const ARRAY_FORMAT: i32 = OBJECT_SIZE + 24;
pub const NUMPY_DATA: i32 = OBJECT_BODY;
pub const NUMPY_DIMENSIONS: i32 = OBJECT_BODY + 8;
pub const NUMPY_SHAPE: i32 = OBJECT_BODY + 16;
pub const NUMPY_STRIDES: i32 = OBJECT_BODY + 24;
pub const NUMPY_FORMAT: i32 = OBJECT_BODY + 40;
pub const NUMPY_FLAGS: i32 = OBJECT_BODY + 48;
/// The flag of an array that may be written.
pub const NUMPY_WRITEABLE: i64 = 0x400;
/// The flag of an array that warns when it is written.
pub const NUMPY_WARNS_ON_WRITE: i64 = 1 << 31;
/// Where a NumPy scalar keeps its value.
pub const SCALAR_VALUE: i32 = OBJECT_BODY;

/// The family of an array type. The answer for the last type asked about is kept.
#[inline]
pub fn family(class: Type) -> Option<Family> {
    static LAST: Global<Cell<Option<(Type, Family)>>> = Global::new(Cell::new(None));
    if class.slots().tp_as_buffer.is_null() || !class.has(ffi::Py_TPFLAGS_IMMUTABLETYPE) {
        return None;
    }
    if let Some((last, family)) = LAST.get()
        && last == class
    {
        return Some(family);
    }
    let family = match class.raw_name() {
        b"array.array" => Family::Array,
        b"numpy.ndarray" => Family::Numpy,
        _ if class == types::memoryview() => Family::Memoryview,
        _ => return None,
    };
    LAST.set(Some((class, family)));
    Some(family)
}

/// A word that differs between arrays of one family whose elements or dimensions differ.
#[inline]
pub fn kind(array: Object, family: Family) -> usize {
    match family {
        Family::Array => array.read(ARRAY_FORMAT),
        Family::Numpy => array.read::<usize>(NUMPY_FORMAT) + array.read::<i32>(NUMPY_DIMENSIONS) as usize % 8,
        Family::Memoryview if array.read::<i32>(VIEW_FLAGS) & VIEW_RELEASED != 0 => 0,
        Family::Memoryview if array.read::<i32>(VIEW_DIMENSIONS) != 1 => 0,
        Family::Memoryview => array.read::<Address>(VIEW_FORMAT).read::<u16>(0).into(),
    }
}

pub extern "C" fn view_kind(view: Object) -> usize {
    kind(view, Family::Memoryview)
}

/// Appends to a bytearray, and returns whether it could.
pub extern "C" fn append_byte(array: Object, value: i64) -> u64 {
    let (len, Ok(byte)) = (array.size(), u8::try_from(value)) else { return 0 };
    // There must be room for a NUL as well. CPython gives memory back while less than half is in use.
    let skipped = array.read::<usize>(BYTEARRAY_DATA) - array.read::<usize>(BYTEARRAY_BLOCK);
    let room = array.read::<usize>(BYTEARRAY_ROOM);
    if array.read::<isize>(BYTEARRAY_EXPORTS) == 0 && skipped + len + 2 <= room && len + 1 >= room / 2 {
        array.write(OBJECT_SIZE, len + 1);
    } else if api::quietly(api::status(api::PyByteArray_Resize(array, len + 1))).is_none() {
        return 0;
    }
    Address(array.read::<usize>(BYTEARRAY_DATA) + len).write(0, [byte, 0]);
    1
}

/// The array under an iterator, which has its index first and the array second.
pub fn iterated(iterator: Object) -> Option<(Object, Description)> {
    (iterator.ty() == types::index_iterator() || iterator.ty().is_one_of(&["array.arrayiterator"])).then_some(())?;
    let array = iterator.read::<Option<Object>>(crate::records::SEQUENCE.offset)?;
    Some((array, describe(array, family(array.ty())?)?))
}

/// An iterator over an array, with this index next.
pub fn iterator_at(array: Object, index: i64) -> Option<Owned> {
    // NumPy would refuse an array that has since lost its dimensions.
    let is_numpy = family(array.ty()) == Some(Family::Numpy);
    let iterator = if is_numpy { api::PySeqIter_New(array) } else { api::PyObject_GetIter(array) }?;
    iterator.write(crate::records::INDEX.offset, index);
    Some(iterator)
}

pub fn describe(array: Object, family: Family) -> Option<Description> {
    let mut view = ffi::Py_buffer::new();
    // SAFETY: `array` is alive, and the view is read only between getting and releasing it.
    let (format, shape, strides) = unsafe {
        let status = ffi::PyObject_GetBuffer(
            std::ptr::with_exposed_provenance_mut(array.address().0),
            &mut view,
            ffi::PyBUF_RECORDS_RO,
        );
        api::quietly(api::status(status))?;
        let copy = |values: *mut isize| Address(values.expose_provenance()).slice::<isize>(view.ndim as usize).to_vec();
        let parts = (std::ffi::CStr::from_ptr(view.format).to_bytes().to_vec(), copy(view.shape), copy(view.strides));
        ffi::PyBuffer_Release(&mut view);
        parts
    };
    let element = Element::of_format(&format, view.itemsize as u8)?;
    let data = |offset| array.read::<usize>(offset) == view.buf.addr();
    let mut description =
        Description { family, element, dimensions: shape.len() as u8, format: kind(array, family), class: array.ty() };
    let agrees = match family {
        Family::Array => data(ARRAY_DATA) && shape == [array.size() as isize],
        Family::Memoryview => data(VIEW_DATA) && shape.len() == 1 && element != Element::Bool,
        Family::Numpy => {
            let dtype = api::quietly(array.attribute(c"dtype"))?;
            let scalar = api::quietly(dtype.attribute(c"type"))?.as_type()?;
            let builtin = api::quietly(dtype.attribute(c"isbuiltin"))?;
            let same = |offset, values: &[isize]| array.read::<Address>(offset).slice::<isize>(values.len()) == values;
            description.format = dtype.address().0;
            data(NUMPY_DATA)
                && array.read::<Object>(NUMPY_FORMAT) == *dtype
                && crate::numbers::value(*builtin) == Some(1)
                && array.read::<i32>(NUMPY_DIMENSIONS) as usize == shape.len()
                && (1..=3).contains(&shape.len())
                && same(NUMPY_SHAPE, &shape)
                && (same(NUMPY_STRIDES, &strides) || shape.iter().any(|&len| len <= 1))
                && scalar_element(scalar) == Some(element)
        }
    };
    agrees.then_some(description)
}

const SCALARS: [(&str, Element); 11] = [
    ("int8", Element::Signed(1)),
    ("int16", Element::Signed(2)),
    ("int32", Element::Signed(4)),
    ("int64", Element::Signed(8)),
    ("uint8", Element::Unsigned(1)),
    ("uint16", Element::Unsigned(2)),
    ("uint32", Element::Unsigned(4)),
    ("uint64", Element::Unsigned(8)),
    ("float32", Element::Float(4)),
    ("float64", Element::Float(8)),
    ("bool", Element::Bool),
];

/// NumPy's scalar types, in the order of `SCALARS`, if NumPy 2 is loaded. NumPy 1 promotes by value.
fn scalar_types() -> Option<&'static [Type]> {
    static TYPES: Global<OnceCell<Vec<Type>>> = Global::new(OnceCell::new());
    if TYPES.get().is_none() {
        let names: Object = crate::code::loaded_module(name!(c"numpy"))?.read(MODULE_DICT);
        let find = |name: &str| crate::dict::get(names, Owned::name_of(name));
        find("__version__").filter(|version| version.ty() == types::str() && version.text().starts_with("2."))?;
        let scalar = |name: &str| {
            find(name)?.as_type().filter(|class| class.is_permanent() && class.name() == format!("numpy.{name}"))
        };
        TYPES.set(SCALARS.iter().map(|(name, _)| scalar(name)).collect::<Option<_>>()?).ok()?;
    }
    TYPES.get().map(Vec::as_slice)
}

/// What a NumPy scalar type holds.
pub fn scalar_element(class: Type) -> Option<Element> {
    let position =
        class.raw_name().starts_with(b"numpy.").then(scalar_types)??.iter().position(|&scalar| scalar == class)?;
    Some(SCALARS[position].1)
}

pub fn scalar_type(element: Element) -> Option<Type> {
    Some(scalar_types()?[SCALARS.iter().position(|&(_, candidate)| candidate == element)?])
}

/// Makes a NumPy scalar from an int or a float that it can hold.
pub fn make_scalar(element: Element, value: Object) -> Owned {
    allocated(|| scalar_type(element).and_then(|class| class.0.call(&[value])))
}
