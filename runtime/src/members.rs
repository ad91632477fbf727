//! Attributes at a place in the code that sees many classes, found through a small cache.
//!
//! Each helper gives null where CPython has to look, and runs no Python code.

use std::cell::Cell;

use crate::class::Attribute;
use crate::layout::*;
use crate::{Address, Object, Owned, Type, api, types};

const ENTRIES: usize = 32;

/// What one version of a class says of the name.
#[derive(Clone, Copy, Default)]
struct Entry {
    version: u32,
    /// The offsets of the instance's own field and of its inline values, or zero.
    field: i32,
    values: i32,
    /// How many names its instances shared. One more could be this one.
    names: u32,
    /// What the class holds, if instances can use that as it is.
    value: Option<Object>,
    method: Option<Object>,
    getter: Option<Object>,
}

/// What is done with the attribute.
#[derive(Clone, Copy, PartialEq)]
pub enum Access {
    Read,
    Write,
    /// Read through `super()`, in a method of this class.
    After(Type),
}

pub struct Members {
    name: Object,
    access: Access,
    entries: [Cell<Entry>; ENTRIES],
}

fn shared_names(class: Type) -> u32 {
    class.shared_keys().read::<usize>(KEYS_ENTRY_COUNT) as u32
}

impl Members {
    /// The code keeps `name` alive.
    pub fn new(name: Object, access: Access) -> Self {
        Self { name, access, entries: Default::default() }
    }

    #[cold]
    fn resolve(&self, class: Type) -> Option<Entry> {
        let version = class.version()?;
        let mut entry = Entry { version, ..Entry::default() };
        let found = match self.access {
            Access::After(after) => class.lookup_after(after, self.name).filter(|_| !class.is_metatype()),
            _ => class.lookup(self.name),
        };
        // An object of a class that can change could become a descriptor.
        found.is_none_or(|found| found.ty().has(pyo3::ffi::Py_TPFLAGS_IMMUTABLETYPE)).then_some(())?;
        entry.method = found.filter(|found| found.ty().binds_as_method());
        entry.value = found.filter(|found| !found.ty().is_descriptor());
        if !matches!(self.access, Access::After(_)) {
            match api::quietly(class.attribute(self.name, self.access == Access::Write))? {
                Attribute::Slot(offset) => entry.field = offset,
                Attribute::Property(getter, _) => entry.getter = getter,
                Attribute::Inline(index) => {
                    entry.values = class.inline_values()?;
                    entry.field = entry.values + VALUES_ITEMS + 8 * i32::from(index);
                }
                Attribute::Class(_) if class.instances_have_dict() => {
                    (entry.values, entry.names) = (class.inline_values()?, shared_names(class));
                }
                Attribute::Class(_) => {}
                _ => return None,
            }
        }
        self.entries[version as usize % ENTRIES].set(entry);
        Some(entry)
    }

    /// The entry for an instance, and what the instance itself holds.
    #[inline(always)]
    fn find(&self, instance: Object) -> Option<(Entry, Option<Object>)> {
        let (class, version): (_, u32) = (instance.ty(), instance.ty().0.read(TYPE_VERSION));
        let entry = self.entries[version as usize % ENTRIES].get();
        let is_current = entry.version == version
            && version != 0
            && (entry.field != 0 || entry.values == 0 || entry.names == shared_names(class));
        let entry = if is_current { entry } else { self.resolve(class)? };
        (entry.values == 0 || instance.read::<u8>(entry.values + VALUES_VALID) != 0).then_some(())?;
        Some((entry, (entry.field != 0).then(|| instance.read(entry.field)).flatten()))
    }

    /// Whether instances of this class have a field, or else a plain value in their class.
    pub fn has_value(&self, class: Type) -> bool {
        self.resolve(class)
            .is_some_and(|entry| entry.field != 0 || entry.value.is_some() && self.access == Access::Read)
    }

    pub fn method_of(&self, class: Type) -> Option<Object> {
        self.resolve(class)?.method
    }

    pub fn getter_of(&self, class: Type) -> Option<Object> {
        self.resolve(class)?.getter
    }

    pub extern "C" fn value(&self, instance: Object) -> Option<Owned> {
        self.find(instance).and_then(|(entry, own)| own.or(entry.value)).map(Object::own)
    }

    /// What is to be called with the instance as its first argument.
    pub extern "C" fn method(&self, instance: Object) -> Option<Owned> {
        self.find(instance).and_then(|(entry, own)| entry.method.filter(|_| own.is_none())).map(Object::own)
    }

    /// The function of a property.
    pub extern "C" fn getter(&self, instance: Object) -> Option<Owned> {
        self.find(instance)?.0.getter.filter(|getter| getter.ty() == types::function()).map(Object::own)
    }

    /// The offset of the field to store in.
    pub extern "C" fn field(&self, instance: Object) -> usize {
        let has_no_dict = |entry: &Entry| entry.values == 0 || instance.read::<Address>(OBJECT_DICT) == Address::NULL;
        self.find(instance).map(|(entry, _)| entry).filter(has_no_dict).map_or(0, |entry| entry.field as usize)
    }
}
