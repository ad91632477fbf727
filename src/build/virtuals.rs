//! Objects that are not allocated: making them, making them real, and letting go of references.

use backedge_runtime::arrays::Family;
use backedge_runtime::layout::{GENERATOR_CLEARED, GENERATOR_CREATED, SMALL_INT_MIN, SMALL_INT_STRIDE};
use backedge_runtime::{Address, Object, Type, complex, numbers, sequences, text, types};
use smallvec::SmallVec;

use super::Builder;
use super::value::{Boxed, Known, Number, Range, Val, Virtual};
use crate::ir::{Cell, Consumes, IntOp, Kind, Memory, Op, Overwritten, Place, Value};

impl Builder<'_> {
    pub(super) fn new_virtual(&mut self, kind: Kind, class: Type, fields: &[Val]) -> Val {
        let fields = fields.iter().map(|&field| self.current_form(field)).collect();
        self.state.virtuals.push(Virtual { kind, class, fields, real: None });
        Val::Virtual(self.state.virtuals.len() - 1)
    }

    pub(super) fn new_tuple(&mut self, items: &[Val]) -> Val {
        /// Longer tuples would cost more in registers and exits than they do to allocate.
        const MAX_VIRTUAL: usize = 12;
        if items.is_empty() {
            return self.constant(sequences::empty_tuple(), true);
        }
        let tuple = self.new_virtual(Kind::Tuple, types::tuple(), items);
        if items.len() > MAX_VIRTUAL { Val::Object(self.object(tuple), Known::of(types::tuple())) } else { tuple }
    }

    pub(super) fn as_virtual(&self, val: Val) -> Option<&Virtual> {
        if let Val::Virtual(id) = val {
            Some(&self.state.virtuals[id]).filter(|object| object.real.is_none())
        } else {
            None
        }
    }

    /// The fields of `val`, if it is virtual and of this kind.
    pub(super) fn fields_of(&self, val: Val, kind: &Kind) -> Option<SmallVec<Val, 3>> {
        self.as_virtual(val).filter(|object| object.kind == *kind).map(|object| object.fields.clone())
    }

    /// A value that was peeked at earlier, as it is now that it may have been made real.
    pub(super) fn current_form(&self, val: Val) -> Val {
        match val {
            Val::Virtual(id) if let Some(real) = self.state.virtuals[id].real => {
                Val::Object(real, self.state.virtuals[id].known())
            }
            _ => val,
        }
    }

    /// Whether `val` could be put in the virtual object `id` without making a cycle.
    pub(super) fn fits_inside(&self, id: usize, val: Val) -> bool {
        !self.state.contains(val, &mut |part| part == Val::Virtual(id))
    }

    /// The value as a pointer, which is the `unbound` marker for null.
    pub(super) fn object(&mut self, val: Val) -> Value {
        match self.current_form(val) {
            Val::Null => self.common.unbound,
            Val::Object(object, _) => object,
            Val::Bool(flag) => {
                let [yes, no] = [true, false].map(|value| self.address(Object::bool(value).address()));
                let address = self.select(flag, yes, no);
                self.emit(Op::AsImmortal, &[address])
            }
            Val::Number(number) => self.box_number(number),
            Val::Virtual(id) => self.materialize(id),
        }
    }

    pub(super) fn object_at(&mut self, depth: usize) -> Value {
        let val = self.peek_nullable(depth);
        self.object(val)
    }

    /// The top `count` entries as pointers, deepest first.
    pub(super) fn objects(&mut self, count: usize) -> SmallVec<Value, 8> {
        (0..count).rev().map(|depth| self.object_at(depth)).collect()
    }

    fn box_number(&mut self, number: Number) -> Value {
        let mut known = None;
        let mut find = |val| {
            known = known.or(
                if let Val::Number(Number { id, boxed: Boxed::Yes(object), .. }) = val
                    && id == number.id
                {
                    Some(object)
                } else {
                    None
                },
            );
            known.is_some()
        };
        _ = find(Val::Number(number)) || self.state.holds(find);
        if let Some(object) = known {
            return object;
        }
        if let Some(range) = number.range.filter(|range| number.is_sure() && range.within(Range::SMALL)) {
            if let Some(value) = range.constant() {
                return self.emit(Op::Immortal(numbers::small_int(value as i64).address().0), &[]);
            }
            let offset = self.int_op_with(IntOp::Multiply, number.raw, SMALL_INT_STRIDE);
            let zero = numbers::small_int(SMALL_INT_MIN).address().0 as i64 - SMALL_INT_MIN * SMALL_INT_STRIDE;
            let address = self.int_op_with(IntOp::Add, offset, zero);
            return self.emit(Op::AsImmortal, &[address]);
        }
        let args: SmallVec<Value, 2> = [number.raw].into_iter().chain(number.boxed.value()).collect();
        let object = self.emit(Op::Box(number.boxing()), &args);
        self.remember_box(number, object);
        object
    }

    fn remember_box(&mut self, number: Number, object: Value) {
        self.state.update(|val| match val {
            Val::Number(copy) if copy.id == number.id => match copy.boxed {
                Boxed::Unsure { leaf, .. } => *val = Val::Object(object, Known { leaf, ..Known::NULLABLE }),
                _ => copy.boxed = Boxed::Yes(object),
            },
            _ => {}
        });
    }

    /// Stores a number over a leaf, whose box is reused if possible.
    pub(super) fn store_number(
        &mut self,
        [address, holder]: [Value; 2],
        place: Place,
        cell: Cell,
        number: Number,
        old: Overwritten,
    ) {
        let args: SmallVec<Value, 4> = [address, holder, number.raw].into_iter().chain(number.boxed.value()).collect();
        let object = self.emit(Op::StoreNumber(place, cell, number.boxing(), old), &args);
        if !number.range.is_some_and(|range| range.within(Range::SMALL)) {
            self.remember_box(number, object);
        }
    }

    fn materialize(&mut self, id: usize) -> Value {
        let (known, Virtual { kind, fields, .. }) = (self.state.virtuals[id].known(), self.state.virtuals[id].clone());
        let real = match (&kind, fields.first().and_then(|field| field.int())) {
            (Kind::Character, Some(point)) if point.range.within(Range::BYTE) => {
                let offset = self.int_op_with(IntOp::ShiftLeft, point.raw, 3);
                let entry = self.int_op_with(IntOp::Add, offset, Address::of(text::characters()).0 as i64);
                let address = self.load_word(entry, 0, Memory::NONE);
                self.emit(Op::AsImmortal, &[address])
            }
            (Kind::Character, Some(point)) => self.call(helper!(text::character, Object), &[point.raw]),
            (Kind::Complex, _) if let Some(parts) = self.parts_of(Val::Virtual(id)) => {
                self.call(helper!(complex::new, Object), &parts)
            }
            _ => {
                match kind {
                    Kind::RunningGenerator { .. } => self.give_up_inlining(),
                    Kind::Exception(_) => self.give_up_pretending(),
                    _ => {}
                }
                let mut args: SmallVec<Value, 8> =
                    (0..fields.len()).map(|index| self.object(self.state.virtuals[id].fields[index])).collect();
                args.push(self.word(fields.len() as i64));
                let callee = if kind == Kind::Tuple {
                    helper!(sequences::new_tuple, Object)
                } else {
                    // Filling a real object again must not be repeated by an exit.
                    let is_refill = kind.shell().is_some();
                    args.push(self.keep(kind));
                    helper!(crate::tiering::materialize, Object).writing(if is_refill {
                        super::adoption::CONTENTS
                    } else {
                        Memory::NONE
                    })
                };
                self.call(callee.with_array(fields.len()).consuming(Consumes::Array), &args)
            }
        };
        self.state.virtuals[id].real = Some(real);
        self.state.update(|val| {
            if *val == Val::Virtual(id) {
                *val = Val::Object(real, known);
            }
        });
        real
    }

    /// Makes real what could not be made later, once any code has run: an adopted generator, which others
    /// may hold; a row of an array, which may be reshaped; an iterator over a view, which may be released.
    pub(super) fn materialize_fragile(&mut self) {
        let is_fragile = |object: &Virtual| match object.kind {
            Kind::Row(_) => true,
            Kind::ArrayIterator(description) => description.family == Family::Memoryview,
            ref kind => kind.is_adopted(),
        };
        for val in (0..self.state.virtuals.len()).map(Val::Virtual) {
            if self.as_virtual(val).is_some_and(is_fragile) && self.state.holds(|other| other == val) {
                self.object(val);
            }
        }
    }

    /// Notes that the instruction gives up a reference, once it has finished.
    pub(super) fn let_go(&mut self, val: Val) {
        if matches!(val, Val::Virtual(_)) || val.reference().is_some() {
            self.state.pending.dropped.push(val);
        }
    }

    /// Whether the object has to be real to be let go of, since that may run code of its own or others may hold it.
    pub(super) fn needs_closing(&self, object: &Virtual) -> bool {
        let Kind::Generator { code, unit, state, is_adopted: false } = object.kind else {
            return object.kind.is_adopted();
        };
        let bytecode = &self.learnt.generators[code].bytecode;
        state != GENERATOR_CREATED && state != GENERATOR_CLEARED && bytecode.is_protected(bytecode.pc_at(unit) - 1)
    }

    /// The objects to which the last instruction has given up the region's last reference, each
    /// with whether it is a leaf.
    pub(super) fn take_dropped(&mut self) -> SmallVec<(Value, bool), 4> {
        let (mut objects, mut seen) = (SmallVec::<(Value, bool), 4>::new(), SmallVec::<usize, 4>::new());
        self.state.pending.dropped.reverse();
        while let Some(val) = self.state.pending.dropped.pop() {
            match self.current_form(val) {
                Val::Virtual(id) if seen.contains(&id) || self.state.holds(|other| other == val) => {}
                Val::Virtual(id) if self.needs_closing(&self.state.virtuals[id]) => {
                    objects.push((self.object(val), false))
                }
                Val::Virtual(id) => {
                    seen.push(id);
                    // A class is always in a cycle, so it does not die with an instance.
                    let Virtual { kind, class, fields, .. } = &self.state.virtuals[id];
                    let fields = &fields[usize::from(kind.starts_with_class())..];
                    // The last to be pushed dies first. CPython frees tuples, frames and functions from the end.
                    let mut order: SmallVec<usize, 8> = (0..fields.len()).collect();
                    match kind {
                        Kind::Instance(offsets) => {
                            order.sort_by_key(|&index| std::cmp::Reverse(class.release_rank(offsets[index])))
                        }
                        Kind::Record(_) | Kind::Keywords(_) => order.reverse(),
                        _ => {}
                    }
                    self.state.pending.dropped.extend(order.into_iter().map(|index| fields[index]));
                }
                val => objects.extend(val.reference()),
            }
        }
        let stored = std::mem::take(&mut self.state.pending.stored);
        objects.retain(|&(object, _)| {
            !stored.contains(&object)
                && !matches!(self.out.graph.op(object), Op::Immortal(_) | Op::AsImmortal | Op::Lasting(_))
                && !self.state.holds(|other| other.reference().is_some_and(|(other, _)| other == object))
        });
        objects
    }
}
