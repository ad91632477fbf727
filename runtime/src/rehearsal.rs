//! Finds out whether freeing any object would run Python code, without freeing it.

use std::ffi::c_int;

use pyo3::ffi;
use smallvec::SmallVec;

use crate::layout::*;
use crate::release::is_inert;
use crate::{Address, Generator, Object, Type, types};

/// Lowers reference counts as freeing would, to find what else would die, and then restores them.
#[derive(Default)]
pub(crate) struct Rehearsal {
    lowered: SmallVec<Object, 16>,
    dying: SmallVec<Object, 8>,
}

impl Rehearsal {
    pub fn run(&mut self, object: Object) -> bool {
        extern "C" fn lower(child: Object, rehearsal: &mut Rehearsal) -> c_int {
            if !is_inert(child) {
                child.write(0, child.references() - 1);
                rehearsal.lowered.push(child);
                if child.references() == 0 {
                    rehearsal.dying.push(child);
                }
            }
            0
        }
        type Traverse = extern "C" fn(Object, extern "C" fn(Object, &mut Rehearsal) -> c_int, &mut Rehearsal) -> c_int;

        self.dying.push(object);
        let mut quiet = true;
        while quiet && let Some(object) = self.dying.pop() {
            quiet = has_quiet_deallocator(object);
            let traverse: Option<Traverse> =
                object.ty().0.read(std::mem::offset_of!(ffi::PyTypeObject, tp_traverse) as i32);
            if quiet && let Some(traverse) = traverse {
                traverse(object, lower, self);
            }
        }
        self.lowered.iter().for_each(|child| child.write(0, child.references() + 1));
        quiet
    }
}

/// Whether freeing this one object does no more than release what its `tp_traverse` visits.
pub(crate) fn has_quiet_deallocator(object: Object) -> bool {
    let class = object.ty();
    let weak_list = class.slots().tp_weaklistoffset as i32;
    if weak_list != 0 && object.read::<Address>(weak_list) != Address::NULL {
        return false;
    }
    if class == types::generator() {
        return Generator(object).closes_quietly();
    }
    let base = class.native_base();
    !class.has_finalizer()
        && ([
            types::object,
            types::tuple,
            types::list,
            types::dict,
            types::set,
            types::frozenset,
            types::bytes,
            types::bytearray,
            types::cell,
            types::function,
            types::method,
            types::builtin,
            types::builtin_with_class,
            types::slice,
            types::int,
            types::float,
            types::str,
            types::dict_keys,
            types::dict_values,
            types::dict_items,
        ]
        .iter()
        .any(|quiet| quiet() == base)
            || base.is_permanent() && (base.is_exception() || crate::records::is_builtin_iterator(base))
            || base == Type(Object::of_static(&raw const ffi::PyTraceBack_Type))
            || base.has(ffi::Py_TPFLAGS_IMMUTABLETYPE) && is_quiet_extension(object, base))
}

fn is_quiet_extension(object: Object, class: Type) -> bool {
    let name = class.raw_name();
    [
        &b"collections."[..],
        b"itertools.",
        b"operator.itemgetter",
        b"re.Match",
        b"dict_reverse",
        b"array.array",
        b"datetime.timedelta",
        b"numpy.float",
        b"numpy.int",
        b"numpy.uint",
        b"numpy.bool",
    ]
    .iter()
    .any(|prefix| name.starts_with(prefix))
        || name == b"datetime.date"
        || name == b"decimal.Decimal"
        // A time zone is not visited, and may be anything.
        || name == b"datetime.datetime" && object.read::<u8>(OBJECT_BODY + 8) == 0
}
