//! One step of an iterator: for a `for` loop, for `yield from`, and for the prelude.

use backedge_runtime::{Generator, Object, api, arrays, name, ops, records, types};

use super::frames::resume;
use super::{Activation, Finished, Flow};
use crate::bytecode::{HAS_UNMADE_ITERATORS, ITERATOR_SLOTS, Op, Pc};
use crate::code::prelude::{Routine, WIDEST_STRICT_ZIP};
use crate::code::{Code, Link, Site};
use crate::tiering::Region;

impl Activation<'_> {
    pub(super) fn step(self, pc: Pc, op: Op) -> Option<Flow> {
        let depth = match op {
            Op::ForIter(_) => ITERATOR_SLOTS - 1,
            Op::Send(_) => ITERATOR_SLOTS,
            _ => 0,
        };
        if HAS_UNMADE_ITERATORS && op != Op::Next {
            self.frame.make_iterator_real(depth as usize)?;
        }
        let (iterator, site) = (self.peek(depth), self.code.site(pc));
        site.record_operand(0, iterator);
        let sent = if matches!(op, Op::Send(_)) { self.pop() } else { Object::none().own() };
        let generator =
            Some(Generator(iterator)).filter(|generator| iterator.ty() == types::generator() && generator.can_resume());
        let finished = if let Some(generator) = generator
            && (*sent == Object::none() || generator.state() != backedge_runtime::layout::GENERATOR_CREATED)
            && self.has_room()
            && let Some(code) =
                Code::of_frame(generator.frame()).filter(|code| !code.object.is_async() && Region::wants_calls(code))
        {
            resume(self.thread, generator, &code, sent)
        } else if matches!(op, Op::Send(_))
            && (*sent != Object::none() || iterator.ty().iternext().is_none() || iterator.ty() == types::generator())
        {
            let mut result = None;
            if api::PyIter_Send(iterator, *sent, &mut result) == 0 { Finished::Ended(result) } else { result.into() }
        } else if let Some(finished) = self.step_in_python(pc, iterator) {
            finished
        } else {
            ops::next(iterator).map_or_else(
                || if self.thread.has_raised() { Finished::Raised } else { Finished::Ended(None) },
                Finished::Value,
            )
        };
        Some(self.deliver(pc, Link::Step, finished))
    }

    /// Steps an iterator through its `__next__`, or through the routine that stands in for that.
    fn step_in_python(self, pc: Pc, iterator: Object) -> Option<Finished> {
        let (class, site) = (iterator.ty(), self.code.site(pc));
        if let Some(function) = class.python_method(name!(c"__next__")) {
            return Some(self.invoke(function, &self.callee(function)?, &[iterator], None, || {}));
        }
        let field = |field: records::Field| iterator.read::<Option<Object>>(field.offset);
        let is_set = |field: records::Field| iterator.read::<i32>(field.offset) != 0;
        let width = if class == types::zip() {
            Some(field(records::ZIP_SOURCES)?.size())
                .filter(|&width| width <= WIDEST_STRICT_ZIP || !is_set(records::ZIP_STRICT))?
        } else if class == types::map() {
            Some(field(records::MAP_SOURCES)?.size()).filter(|&width| width == 1 || !is_set(records::MAP_STRICT))?
        } else if class == types::enumerate() {
            (iterator.read::<i64>(records::INDEX.offset) < 1 << 62).then_some(1)?
        } else if class == types::reversed() {
            field(records::SEQUENCE).filter(|sequence| records::is_reversed_by_index(sequence.ty())).map(|_| 1)?
        } else if class == types::index_iterator() {
            let sequence = field(records::SEQUENCE)?.ty();
            (sequence.python_method(name!(c"__getitem__")).is_some() || arrays::family(sequence).is_some())
                .then_some(1)?
        } else {
            1
        };
        let routine =
            Routine::stepping(class, width).filter(|_| self.has_room() && site.distrust.get() < Site::OPAQUE)?;
        let code = site.routine(routine, self.code, pc)?;
        Some(self.invoke(routine.function()?, &code, &[iterator], None, || {}))
    }

    pub(super) fn deliver_step(self, pc: Pc, op: Op, finished: Finished) -> Option<Flow> {
        if op == Op::Next {
            self.discard(1);
        }
        match (op, finished) {
            (_, Finished::Value(item)) => Some(self.push_result(pc, item)),
            (Op::ForIter(end), finished) => {
                drop(finished);
                (ops::iteration_failed(self.thread) == 0).then(|| self.jump(pc, end))
            }
            (Op::Send(end), finished) => {
                let returned = if let Finished::Ended(returned) = finished { returned } else { None };
                self.frame.push(returned.or_else(|| ops::returned_value())?);
                Some(self.jump(pc, end))
            }
            (_, Finished::Ended(returned)) => ops::stop_iteration(returned.as_deref().copied()),
            (_, Finished::Raised) => None,
        }
    }
}
