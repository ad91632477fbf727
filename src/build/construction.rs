//! Calls of classes that are written in Python.

use backedge_runtime::{Object, Type, name, types};
use smallvec::SmallVec;

use super::Builder;
use super::value::Val;
use crate::code::Link;
use crate::ir::Kind;

impl Builder<'_> {
    /// Calls the class that is the callable with these arguments, of which the last have `names`.
    pub(super) fn construct(&mut self, class: Type, given: &[Val], names: &[Object]) -> Option<()> {
        if class.is_exception() && names.is_empty() {
            let exception = self.new_exception(class, given)?;
            return self.give(self.operands, exception);
        }
        let class_object = self.peek(self.operands - 1);
        (!class.has_finalizer()).then(|| self.expect(class_object, class.0.ty()))??;
        let with = |first: Val| [first].into_iter().chain(given.iter().copied()).collect::<SmallVec<Val, 4>>();
        if let Some(constructor) = class.constructor() {
            return self.call_method(constructor, &with(class_object), names, Link::Construct, 0);
        }
        let is_bare = given.is_empty() && class.inherits(types::object(), name!(c"__init__"));
        (class.is_simply_made() && (is_bare || class.initializer().is_some())).then_some(())?;
        let instance = self.new_virtual(Kind::Instance(SmallVec::new()), class, &[class_object]);
        match class.initializer() {
            Some(initializer) => self.call_method(initializer, &with(instance), names, Link::Initialize, self.operands),
            None => self.give(self.operands, instance),
        }
    }

    /// `object.__new__` or `tuple.__new__`, which is the callable, with `count` arguments.
    pub(super) fn allocate(&mut self, count: usize) -> Option<Val> {
        let (depth, allocator) = (count.checked_sub(1)?, self.peek(self.operands - 1).constant());
        let class = self.class_operand(depth).filter(|class| !class.has_finalizer() && !class.is_permanent())?;
        let (class_object, base) = (self.peek(depth), class.native_base());
        let expected = base.lookup(name!(c"__new__"))?;
        if allocator != Some(expected) {
            let callable = self.object_at(self.operands - 1);
            (!self.is_wary())
                .then(|| self.guard_equals(callable, expected.address().0 as i64, crate::ir::Reason::Callee))?;
        }
        if base == types::object() && count == 1 && !class.has(pyo3::ffi::Py_TPFLAGS_IS_ABSTRACT) {
            return Some(self.new_virtual(Kind::Instance(SmallVec::new()), class, &[class_object]));
        }
        let items = (base == types::tuple() && count == 2).then(|| self.peek(0))?;
        let mut fields = self.items_of(items)?;
        fields.insert(0, class_object);
        Some(self.new_virtual(Kind::NamedTuple, class, &fields))
    }
}
