//! Reads and writes of the references that objects hold.

use backedge_runtime::layout::{CELL_VALUE, OBJECT_TYPE};
use backedge_runtime::records::{self, Field, Holds};
use backedge_runtime::{Type, types};

use super::Builder;
use super::value::{Int, Known, Range, Val};
use crate::ir::{Cell, Kind, Memory, Op, Overwritten, Place, Reason, Value, Width};

/// A field that holds a reference.
#[derive(Clone, Copy)]
pub struct Location {
    pub address: Value,
    pub offset: i32,
    /// The object that the field belongs to.
    pub holder: Value,
    /// Its class of memory while it holds a leaf, and while it holds anything else.
    pub memory: [Memory; 2],
    pub nullable: bool,
}

impl Location {
    pub fn field(object: Value, offset: i32, memory: Memory) -> Self {
        Self { address: object, offset, holder: object, memory: [memory; 2], nullable: true }
    }

    fn place(self, memory: Memory) -> Place {
        Place { offset: self.offset, memory }
    }

    fn cell(self) -> Cell {
        Cell { tagged: false, nullable: self.nullable }
    }
}

impl Builder<'_> {
    /// The object in a field, or the `unbound` marker.
    pub(super) fn fetch(&mut self, at: Location) -> Value {
        self.emit(Op::LoadObject(at.place(at.memory[0] | at.memory[1]), at.cell()), &[at.address, at.holder])
    }

    /// The value in a field, which must have one, guarded to be of `class` if that is given.
    pub(super) fn fetch_as(&mut self, at: Location, class: Option<Type>) -> Val {
        let class = class.filter(|class| class.is_permanent() || class.version().is_some());
        let memory =
            if class.is_some_and(|class| !class.is_leaf()) { at.memory[1] } else { at.memory[0] | at.memory[1] };
        if at.nullable {
            let bits = self.load_word(at.address, at.offset, memory);
            self.guard_differs(bits, 0, Reason::Attribute);
        }
        let val = Val::Object(
            self.emit(Op::LoadObject(at.place(memory), Cell::PLAIN), &[at.address, at.holder]),
            Known::ANYTHING,
        );
        class.and_then(|class| self.expect(val, class)).unwrap_or(val)
    }

    /// The same, for the type of result that the profile has seen.
    pub(super) fn fetch_result(&mut self, at: Location) -> Val {
        self.fetch_as(at, self.result_type())
    }

    /// Stores the operand at `depth` over a value. The profile has what was overwritten as its result.
    pub(super) fn overwrite(&mut self, at: Location, depth: usize) {
        let seen = self
            .site()
            .result()
            .filter(|seen| seen.others == 0 && !self.is_wary())
            .map(|seen| seen.cases.clone())
            .unwrap_or_default();
        let leaves: Option<Vec<Type>> =
            seen.iter().map(|seen| seen.class.get().filter(|class| class.is_leaf())).collect();
        let leaves = leaves.filter(|leaves| (1..=2).contains(&leaves.len()));
        let old = self.fetch_as(at, None);
        let mut memory = at.memory[0] | at.memory[1];
        if let (Some(leaves), Val::Object(old, _)) = (&leaves, old) {
            let class = self.load_word(old, OBJECT_TYPE, Memory::NONE);
            let is_leaf = leaves.iter().fold(self.flag(false), |is_earlier, leaf| {
                let is_this = self.is_object(class, leaf.0);
                self.or(is_earlier, is_this)
            });
            self.guard(is_leaf, true, Reason::Type);
            memory = at.memory[0];
        }
        match self.peek(depth) {
            Val::Number(number) if number.is_sure() && leaves.is_some() => {
                let old = Overwritten {
                    has_same_class: leaves.is_some_and(|leaves| leaves == [number.class()]),
                    is_seldom_shared: self.site().shared.get() < self.site().count.get() / 4,
                };
                self.store_number([at.address, at.holder], at.place(memory), Cell::PLAIN, number, old)
            }
            val => {
                let new = self.object(val);
                let old = self.emit(Op::Exchange(at.place(memory), Cell::PLAIN), &[at.address, new]);
                self.let_go(Val::Object(old, if leaves.is_some() { Known::LEAF } else { Known::ANYTHING }));
            }
        }
    }

    /// Stores over a value or over null.
    fn replace(&mut self, at: Location, val: Val) {
        let new = self.object(val);
        let old = self.emit(Op::Exchange(at.place(at.memory[0] | at.memory[1]), at.cell()), &[at.address, new]);
        self.let_go(Val::Object(old, Known::NULLABLE));
    }

    pub(super) fn new_record(&mut self, class: Type, fields: &[Val]) -> Val {
        self.new_virtual(Kind::Record(class), class, fields)
    }

    pub(super) fn field_index(class: Type, field: Field) -> usize {
        let fields = records::fields(class).unwrap_or_default();
        fields
            .iter()
            .position(|known| known.offset == field.offset)
            .expect("a record has the fields that are used on it")
    }

    pub(super) fn field_memory(field: Field) -> Memory {
        Memory::RECORDS.part(if field.holds == Holds::Object { 0 } else { 1 + field.offset as usize / 8 % 3 })
    }

    /// A field of a built-in iterator or view.
    pub(super) fn field(&mut self, record: Val, field: Field) -> Val {
        let record = match self.current_form(record) {
            Val::Virtual(id) => {
                return self.state.virtuals[id].fields[Self::field_index(self.state.virtuals[id].class, field)];
            }
            record => self.object(record),
        };
        let memory = Self::field_memory(field);
        if field.holds == Holds::Object {
            return Val::Object(self.fetch(Location::field(record, field.offset, memory)), Known::NULLABLE);
        }
        let raw = self.load(
            record,
            field.offset,
            memory,
            if field.holds == Holds::Flag { Width::Signed(4) } else { Width::WORD },
        );
        self.new_int(Int { raw, range: Range::SIGNED })
    }

    pub(super) fn int_field(&mut self, record: Val, field: Field) -> Option<Int> {
        self.field(record, field).int()
    }

    /// Changes a field of a virtual record, and gives what it held.
    pub(super) fn replace_field(&mut self, record: Val, field: Field, val: Val) -> Val {
        let Val::Virtual(id) = record else { unreachable!("the record is virtual") };
        let index = Self::field_index(self.state.virtuals[id].class, field);
        std::mem::replace(&mut self.state.virtuals[id].fields[index], val)
    }

    pub(super) fn set_field(&mut self, record: Val, field: Field, val: Val) {
        match (self.current_form(record), val.int()) {
            (Val::Virtual(_), _) => {
                let old = self.replace_field(record, field, val);
                self.let_go(old);
            }
            (record, Some(int)) if field.holds == Holds::Size => {
                let record = self.object(record);
                self.store_word(record, field.offset, Self::field_memory(field), int.raw);
            }
            (record, _) => {
                let record = self.object(record);
                self.replace(Location::field(record, field.offset, Self::field_memory(field)), val);
            }
        }
    }

    pub(super) fn set_int_field(&mut self, record: Val, field: Field, int: Int) {
        let val = self.new_int(int);
        self.set_field(record, field, val);
    }

    /// `val`, guarded not to be null.
    pub(super) fn bound(&mut self, val: Val) -> Option<Val> {
        let marked = match val {
            Val::Null => return None,
            Val::Object(_, known) if !known.nullable => None,
            _ => val.reference(),
        };
        let Some((object, _)) = marked else { return Some(val) };
        let is_unbound = self.same(object, self.common.unbound);
        self.guard(is_unbound, false, Reason::Value);
        let Val::Object(_, known) = val else { return Some(val) };
        let val = Val::Object(object, Known { nullable: false, ..known });
        self.state.replace(object, val);
        Some(val)
    }

    pub(super) fn load_cell(&mut self, index: u32) -> Option<()> {
        let val = match self.read(self.local(index), false) {
            Val::Virtual(id) => self.bound(self.state.virtuals[id].fields[0])?,
            cell => {
                let cell = self.object(cell);
                self.fetch_result(Location::field(cell, CELL_VALUE, Memory::CELLS))
            }
        };
        self.give(0, val)
    }

    pub(super) fn store_cell(&mut self, index: u32) -> Option<()> {
        let (cell, val) = (self.read(self.local(index), false), self.peek(0));
        match cell {
            Val::Virtual(id) if self.fits_inside(id, val) => {
                let val = self.pop();
                self.set_field(cell, records::CONTENTS, val);
                return self.done(0);
            }
            _ => {
                let at = Location::field(self.object(cell), CELL_VALUE, Memory::CELLS);
                if self.site().taken.get() > 0 || !self.is_trusted() {
                    self.replace(at, val)
                } else {
                    self.overwrite(at, 0)
                }
            }
        }
        self.done(1)
    }

    pub(super) fn new_cell(&mut self, contents: Val) -> Val {
        self.new_record(types::cell(), &[contents])
    }
}
