//! Makes the real object of a virtual one, for native code and for exits.

use backedge_runtime::arrays;
use backedge_runtime::frame::Slot;
use backedge_runtime::layout::{
    FUNCTION_CLOSURE, FUNCTION_DEFAULTS, GENERATOR_CLEARED, GENERATOR_CREATED, TUPLE_HASH, TUPLE_ITEMS,
};
use backedge_runtime::reserve::allocated;
use backedge_runtime::{
    Args, Generator, Object, Owned, Thread, Type, api, code, complex, numbers, records, sequences, text, types,
};

use crate::bytecode::Operation;
use crate::ir::Kind;

/// Takes over the references in `fields`.
pub extern "C" fn materialize(fields: Args, count: usize, kind: &Kind) -> Owned {
    if let Kind::Instance(offsets) = kind
        && kind.shell().is_none()
    {
        let class = fields.at(0).adopt();
        return with_attributes(
            records::new_instance(Type(*class)),
            offsets,
            fields.take(count)[1..].iter().map(|value| Some(value.adopt())),
        );
    }
    let fields = fields.owned(count);
    let object = kind.make(fields);
    fields.fill_with(|| None);
    object
}

#[inline(always)]
fn with_attributes(instance: Owned, offsets: &[i32], values: impl Iterator<Item = Option<Owned>>) -> Owned {
    for (&offset, value) in offsets.iter().zip(values) {
        value.into_iter().for_each(|value| records::add_attribute(*instance, offset as usize, value));
    }
    instance
}

impl Kind {
    /// Takes the fields that it keeps. Runs no Python code.
    pub fn make(&self, fields: &mut [Option<Owned>]) -> Owned {
        let object = |index: usize| fields[index].as_deref().copied().unwrap_or(Object::none());
        let int = |index: usize| numbers::value(object(index)).unwrap_or(0) as i64;
        let or_none = |field: Option<Owned>| field.unwrap_or_else(|| Object::none().own());
        match self {
            Kind::Tuple => sequences::tuple_from(fields.iter_mut().map(Option::take).map(or_none)),
            Kind::NamedTuple => {
                let tuple = allocated(|| api::PyType_GenericAlloc(Type(object(0)), fields.len() - 1));
                tuple.write(TUPLE_HASH, -1isize);
                fields[1..]
                    .iter_mut()
                    .map(Option::take)
                    .enumerate()
                    .for_each(|(index, item)| tuple.address().word(index).write(TUPLE_ITEMS, item));
                tuple
            }
            Kind::Keywords(names) => {
                allocated(|| api::_PyDict_FromItems(Args::of(names), 1, Args::of(fields), 1, names.len()))
            }
            Kind::Record(class) => records::make(*class, fields.iter_mut().map(Option::take)),
            Kind::Range => allocated(|| types::range().0.call(&[object(0), object(1), object(2)])),
            Kind::RangeIterator => records::range_iterator(int(0), int(1), int(2)),
            Kind::Instance(offsets) => {
                let class = Type(object(0));
                let shell = self.shell().and_then(|index| fields[index].take());
                with_attributes(
                    shell.unwrap_or_else(|| records::new_instance(class)),
                    offsets,
                    fields[1..].iter_mut().map(Option::take),
                )
            }
            Kind::Function(globals) => {
                let function = allocated(|| code::make_function(object(0), *globals));
                function.write(FUNCTION_CLOSURE, fields[1].take());
                function.write(FUNCTION_DEFAULTS, fields[2].take());
                function
            }
            Kind::Generator { state: GENERATOR_CLEARED, .. } | Kind::RunningGenerator { .. } => {
                let generator = self.generator(or_none(fields[0].take()));
                let nulls = (0..Generator(*generator).frame().code().locals()).map(|_| Slot::NULL);
                Generator(*generator).fill(0, GENERATOR_CREATED, nulls);
                if let Kind::Generator { .. } = self {
                    Generator(*generator).clear();
                }
                generator
            }
            Kind::Generator { unit, state, .. } => {
                let generator = self.generator(or_none(fields[0].take()));
                Generator(*generator).fill(*unit, *state, fields[1..].iter_mut().map(Option::take).map(Slot::from));
                generator
            }
            Kind::Wide(op) => {
                let signature = Operation::Binary(*op, false).signature();
                allocated(|| Thread::undisturbed(|| (signature.helper)(Args::of(fields), signature.immediate)))
            }
            Kind::Complex => complex::new(object(0).float(), object(1).float()),
            Kind::Character => text::character(int(0) as u64),
            Kind::Scalar(element) => arrays::make_scalar(*element, object(0)),
            Kind::Row(_) => allocated(|| api::PyObject_GetItem(object(0), object(1))),
            Kind::ArrayIterator(_) => allocated(|| arrays::iterator_at(object(1), int(0))),
            Kind::Exception(class) => allocated(|| class.0.call(Args::of(fields).take(fields.len()))),
        }
    }

    /// An empty generator, from the first field of a virtual one.
    fn generator(&self, first: Owned) -> Owned {
        if self.is_adopted() {
            first
        } else {
            Generator::empty(first.tuple_items()[0].own(), code::CodeObject(first.tuple_items()[1]))
        }
    }
}
