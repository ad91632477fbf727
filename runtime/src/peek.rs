//! What the profile can learn of a result before the instruction runs.

use pyo3::ffi;

use crate::layout::*;
use crate::{Address, Object, types};

/// Where a list or dict holds what it has under `key`, if that is quick to tell.
#[inline]
pub fn item_place(container: Object, key: Object) -> Option<Address> {
    if container.ty() == types::list() && key.ty() == types::int() {
        return crate::sequences::item(container, crate::numbers::compact(key)?).map(Address::of);
    }
    container.ty().has(ffi::Py_TPFLAGS_DICT_SUBCLASS).then(|| crate::dict::value_address(container, key))?
}

/// An attribute that the instance itself holds at a fixed offset.
pub fn attribute_if_simple(owner: Object, name: Object) -> Option<Object> {
    if owner.ty().is_permanent() {
        return None;
    }
    match owner.ty().attribute(name, false)? {
        crate::class::Attribute::Inline(index) => {
            let values = owner.address().offset(owner.ty().inline_values()?);
            (values.read::<u8>(VALUES_VALID) != 0)
                .then(|| values.word(index.into()).read::<Option<Object>>(VALUES_ITEMS))?
        }
        crate::class::Attribute::Slot(offset) => owner.read(offset),
        _ => None,
    }
}
