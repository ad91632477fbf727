//! Attributes and methods of instances, classes and modules.

use backedge_runtime::class::Attribute;
use backedge_runtime::layout::*;
use backedge_runtime::members::Access;
use backedge_runtime::{Object, Type, arrays, name, plain, records, types};

use super::Builder;
use super::heap::Location;
use super::quiet::is_value;
use super::value::{Known, Val};
use crate::bytecode::Operation;
use crate::ir::{Consumes, Kind, Memory, Reason, Value, Width};

fn offset_of(class: Type, attribute: Attribute) -> Option<i32> {
    match attribute {
        Attribute::Inline(index) => Some(class.inline_values()? + VALUES_ITEMS + 8 * i32::from(index)),
        Attribute::Slot(offset) => Some(offset),
        _ => None,
    }
}

fn location(instance: Value, offset: i32) -> Location {
    let word = offset as usize / 8;
    Location {
        memory: [Memory::ATTRIBUTE_LEAVES.part(word), Memory::ATTRIBUTE_OBJECTS.part(word)],
        ..Location::field(instance, offset, Memory::NONE)
    }
}

/// The case in which an instance holds the attribute itself, at its usual offset.
const OWN_ATTRIBUTE: usize = 1;

/// Something to call, and its first argument or null.
type Method = (Val, Val);

impl Builder<'_> {
    fn has_inline_values(&mut self, instance: Value, class: Type) -> Option<Value> {
        let is_valid = self.load(instance, class.inline_values()? + VALUES_VALID, Memory::SLOW, Width::BYTE);
        Some(self.is_nonzero(is_valid))
    }

    fn guard_inline_values(&mut self, instance: Value, class: Type) -> Option<()> {
        self.has_inline_values(instance, class).map(|is_valid| self.guard(is_valid, true, Reason::Attribute))
    }

    /// Exits if the instance has an attribute `name` of its own, which is not among the shared keys now.
    fn guard_not_shadowed(&mut self, owner: Val, class: Type, name: Object) {
        let Val::Object(instance, _) = owner else { return };
        let is_trusted = self.is_trusted();
        if is_trusted && self.guard_inline_values(instance, class).is_some() {
            let keys = self.address(class.shared_keys());
            let count = self.load_word(keys, KEYS_ENTRY_COUNT, Memory::SLOW);
            self.guard_equals(count, class.shared_keys().read(KEYS_ENTRY_COUNT), Reason::Attribute);
        } else if class.instances_have_dict() {
            let name = self.address(name.address());
            let may_have = self.call(
                helper!(records::may_have_attribute, Word).reading(Memory::SLOW | Memory::TABLE_SHAPE),
                &[instance, name],
            );
            self.guard_equals(may_have, 0, Reason::Attribute);
        }
    }

    /// Exits if what a class holds under `name` may have become a descriptor, by a change to its own class.
    pub(super) fn guard_class_attribute(&mut self, class: Type, name: Object) -> Option<()> {
        if let Some(found) = class.lookup(name).filter(|found| !found.ty().has(pyo3::ffi::Py_TPFLAGS_IMMUTABLETYPE)) {
            let val = self.constant(found, false);
            self.expect(val, found.ty())?;
        }
        Some(())
    }

    /// Binds what a class holds, as reading it through `instance`, or through the class alone, would.
    fn bind(&mut self, found: Object, class: Type, instance: Val) -> Option<Method> {
        let (kind, lasting) = (found.ty(), class.is_permanent());
        Some(if kind.binds_as_method() {
            (self.constant(found, lasting), instance)
        } else if kind == types::static_method() {
            (self.constant(Type::unwrap_method(found)?, false), Val::Null)
        } else if kind == types::class_method() {
            (self.constant(Type::unwrap_method(found)?, false), self.constant(class.0, lasting))
        } else {
            (!kind.is_descriptor()).then(|| (self.constant(found, lasting), Val::Null))?
        })
    }

    /// Looks `name` up on the top of the stack, without binding a method.
    fn look_up(&mut self, name: Object) -> Option<Method> {
        let (class, owner) = (self.class(0)?, self.peek(0));
        if class == types::module() {
            return Some((self.module_attribute(owner.constant()?, name)?, Val::Null));
        }
        if let Some(part) =
            [name!(c"real"), name!(c"imag")].iter().position(|&part| part == name && class == types::complex())
        {
            let raw = self.complex(0)?[part];
            return Some((self.new_float(raw), Val::Null));
        }
        if let Some(measure) = arrays::family(class).and_then(|_| self.array_measure(class, &name.text())) {
            return Some((measure, Val::Null));
        }
        if class.is_metatype() {
            // What the class itself holds comes before all but the data descriptors of its metaclass.
            let yields =
                class.lookup(name).is_none_or(|found| found.ty().binds_as_method() || found.ty() == types::builtin());
            (class.inherits(types::metatype(), name!(c"__getattribute__")) && yields).then_some(())?;
            let owner = self.class_operand(0)?;
            self.guard_class_attribute(owner, name)?;
            return self.bind(owner.lookup(name)?, owner, Val::Null);
        }
        if name == name!(c"__class__") && class.tells_its_class() && !self.is_approximate(0) {
            return Some((self.constant(class.0, class.is_permanent()), Val::Null));
        }
        let attribute = class.attribute(name, false)?;
        self.guard_class_attribute(class, name)?;
        let value = match (attribute, self.as_virtual(owner).map(|object| (object.kind.clone(), object.fields.clone())))
        {
            (Attribute::Class(found), _) => {
                self.guard_not_shadowed(owner, class, name);
                return self.bind(found, class, owner);
            }
            (_, Some((Kind::Instance(offsets), fields))) => {
                match offsets.iter().position(|&offset| Some(offset) == offset_of(class, attribute)) {
                    Some(index) => fields[index + 1],
                    None => {
                        return matches!(attribute, Attribute::Inline(_))
                            .then(|| self.bind(class.lookup(name)?, class, owner))?;
                    }
                }
            }
            (Attribute::TupleItem(index), Some((Kind::NamedTuple, fields))) => *fields.get(index + 1)?,
            (Attribute::TupleItem(index), _) => {
                let tuple = self.object(owner);
                let (len, index) = (self.size(tuple, Memory::NONE), self.int_constant(index as i128));
                let is_inside = self.is_below(index, len);
                self.guard(is_inside, true, Reason::Index);
                let slot = self.tuple_slot(tuple, index);
                self.fetch_result(slot)
            }
            _ => {
                let is_sometimes_absent = self.site().taken.get() > 0
                    && self.state.top().instruction().op
                        == crate::bytecode::Op::Operation(Operation::LoadAttribute(name));
                let (offset, instance) = (offset_of(class, attribute).filter(|_| !self.is_wary())?, self.object(owner));
                let (mut at, mut is_there) = (location(instance, offset), self.flag(true));
                if let Attribute::Inline(_) = attribute {
                    is_there = self.has_inline_values(instance, class)?;
                }
                if is_sometimes_absent {
                    if self.is_ruled_out(instance, OWN_ATTRIBUTE) {
                        let default =
                            class.lookup(name).filter(|found| !found.ty().is_descriptor() && self.is_trusted())?;
                        self.guard(is_there, true, Reason::Attribute);
                        return self.bind(default, class, owner);
                    }
                    let bits = self.load_word(instance, offset, at.memory[0] | at.memory[1]);
                    let is_set = self.is_nonzero(bits);
                    (is_there, at.nullable) = (self.and(is_there, is_set), false);
                }
                self.assume_case(instance, OWN_ATTRIBUTE, is_there, !is_sometimes_absent, Reason::Attribute);
                self.fetch_result(at)
            }
        };
        Some((value, Val::Null))
    }

    pub(super) fn load_attribute(&mut self, name: Object) -> Option<()> {
        if let Some((value, Val::Null)) = self.look_up(name) {
            return self.give(1, value);
        }
        self.prepare_quiet_lookup(0, name)?;
        self.attempt_operation(Operation::LoadAttribute(name), Known::ANYTHING)
    }

    /// Prepares for CPython's own lookup of an attribute of the operand at `depth`, if that runs no Python code.
    pub(super) fn prepare_quiet_lookup(&mut self, depth: usize, name: Object) -> Option<()> {
        let class = self.class(depth).filter(|class| {
            class.lookup(name!(c"__getattr__")).is_none() && !class.is_metatype() && *class != types::module()
        })?;
        let is_harmless = class.is_leaf() || is_value(class) || class.is_one_of(&["datetime.datetime"]);
        let attribute = class
            .attribute(name, false)
            .or((is_harmless || arrays::family(class).is_some()).then_some(Attribute::Dict))?;
        let is_quiet = class.lookup(name).is_none_or(|found| {
            found.ty().binds_as_method()
                || !found.ty().is_descriptor()
                || is_harmless
                || matches!(attribute, Attribute::Slot(_))
                || arrays::family(class).is_some() && ["shape", "size", "ndim"].contains(&&*name.text())
        });
        is_quiet.then(|| self.guard_class_attribute(class, name))??;
        // The instance's dict could be the globals.
        if class.instances_have_dict() {
            self.write_back_globals();
        }
        Some(())
    }

    pub(super) fn give_method(&mut self, count: usize, (method, receiver): Method) -> Option<()> {
        self.discard(count);
        self.push(method);
        self.give(0, receiver)
    }

    pub(super) fn load_method(&mut self, name: Object) -> Option<()> {
        self.load_member_method(name, Access::Read, 1).or_else(|| {
            let method = self.look_up(name)?;
            self.give_method(1, method)
        })
    }

    pub(super) fn load_special(&mut self, name: Object) -> Option<()> {
        let class = self.class(0)?;
        let method = (
            class.lookup(name).filter(|found| found.ty().binds_as_method()).map(|found| self.constant(found, false))?,
            self.peek(0),
        );
        self.give_method(1, method)
    }

    pub(super) fn load_super_method(&mut self, name: Object) -> Option<()> {
        self.class_operand(2).filter(|&class| class == types::super_())?;
        let after = self.class_operand(1)?;
        if let Some(()) = self.load_member_method(name, Access::After(after), 3) {
            return Some(());
        }
        let class = self.class(0)?;
        if class.is_metatype() {
            let class = self.class_operand(0).filter(|class| class.is_subtype(after))?;
            let found = class.lookup_after(after, name).filter(|found| found.ty() == types::builtin())?;
            let function = self.constant(found, false);
            return self.give_method(3, (function, Val::Null));
        }
        let found = class.lookup_after(after, name).filter(|found| found.ty().binds_as_method())?;
        let method = (self.constant(found, false), self.peek(0));
        self.give_method(3, method)
    }

    fn store_in_virtual(&mut self, owner: Val, offset: i32, value: Val) -> Option<()> {
        let Val::Virtual(id) = owner else { return None };
        self.fits_inside(id, value).then_some(())?;
        let object = &mut self.state.virtuals[id];
        let Kind::Instance(offsets) = &mut object.kind else { return None };
        match offsets.iter().position(|&known| known == offset) {
            Some(index) => {
                let old = std::mem::replace(&mut object.fields[index + 1], value);
                self.let_go(old);
            }
            None => {
                offsets.push(offset);
                object.fields.push(value);
            }
        }
        Some(())
    }

    /// `object.__setattr__`, with which a frozen class fills an instance that has just been made.
    pub(super) fn set_attribute_directly(&mut self) -> Option<()> {
        let (class, owner, value) = (self.class(2).filter(|class| class.is_plain_class())?, self.peek(2), self.peek(0));
        let name = self.peek(1).constant().filter(|name| name.ty() == types::str())?;
        let offset = offset_of(class, class.ordinary_attribute(name, true)?)?;
        self.guard_class_attribute(class, name)?;
        self.store_in_virtual(owner, offset, value)?;
        self.give(self.operands, self.none())
    }

    pub(super) fn store_attribute(&mut self, name: Object) -> Option<()> {
        let (class, owner, value) = (self.class(0)?, self.peek(0), self.peek(1));
        let attribute = class.attribute(name, true)?;
        let offset = offset_of(class, attribute)?;
        self.guard_class_attribute(class, name)?;
        if let Some(()) = self.store_in_virtual(owner, offset, value) {
            return self.done(2);
        }
        let instance = self.object(owner);
        if let Attribute::Inline(_) = attribute {
            self.guard_inline_values(instance, class)?;
            let dict = self.load_word(instance, OBJECT_DICT, Memory::SLOW);
            self.guard_equals(dict, 0, Reason::Attribute);
        }
        let at = location(instance, offset);
        if self.site().taken.get() > 0 {
            let old = self.load_word(instance, offset, at.memory[0] | at.memory[1]);
            let is_new = self.equals(old, 0);
            let add = |builder: &mut Self| {
                let args = [instance, builder.word(offset.into()), builder.object_at(1)];
                builder.call(
                    helper!(records::add_attribute, Nothing)
                        .writing(at.memory[0] | at.memory[1])
                        .consuming(Consumes::Operand(2)),
                    &args,
                );
                builder.done(2)
            };
            if self.site().result().is_none_or(|overwritten| overwritten.cases.is_empty()) && !self.is_wary() {
                self.guard(is_new, true, Reason::Attribute);
                return add(self);
            }
            self.fork(is_new, false, |builder| _ = add(builder));
        }
        self.overwrite(at, 1);
        self.done(2)
    }

    /// Whether `class` is a subclass of the class or classes at `depth`, if that runs no Python code.
    pub(super) fn is_subclass(&mut self, class: Type, depth: usize) -> Option<bool> {
        let val = self.peek(depth);
        let bases: Vec<Type> = match self.items_of(val) {
            Some(items) => items.into_iter().map(|item| item.constant()?.as_type()).collect::<Option<_>>()?,
            None => vec![self.class_operand(depth)?],
        };
        bases
            .into_iter()
            .map(|base| plain::is_subclass(class, base))
            .find(|answer| *answer != Some(false))
            .unwrap_or(Some(false))
    }

    /// A class pattern: the subject, the class, and the names of its keyword patterns.
    pub(super) fn match_class(&mut self, count: usize) -> Option<()> {
        let keywords = self.peek(0).constant()?.tuple_items();
        let Some(class) = self.class(2) else {
            return (count + keywords.len() == 0).then(|| self.match_any_subject())?;
        };
        let pattern = self.class_operand(1)?;
        if !self.is_subclass(class, 1)? {
            return self.give(3, self.none());
        }
        let (subject, declared) = (self.peek(2), pattern.lookup(name!(c"__match_args__")));
        if count == 1 && keywords.is_empty() && declared.is_none() && pattern.is_leaf() && pattern.matches_itself() {
            let items = self.new_tuple(&[subject]);
            return self.give(3, items);
        }
        let positional = if count == 0 {
            &[]
        } else {
            declared.filter(|names| names.ty() == types::tuple())?.tuple_items().get(..count)?
        };
        let names: Vec<Object> = positional.iter().chain(keywords).copied().collect();
        let offset =
            |name: &Object| (name.ty() == types::str()).then(|| offset_of(class, class.attribute(*name, false)?))?;
        let offsets: Vec<i32> = names.iter().map(offset).collect::<Option<_>>()?;
        (!self.is_wary() && offsets.iter().enumerate().all(|(index, offset)| !offsets[..index].contains(offset)))
            .then_some(())?;
        let instance = self.object(subject);
        if !offsets.is_empty() {
            self.guard_inline_values(instance, class);
        }
        let items: Vec<Val> =
            offsets.into_iter().map(|offset| self.fetch_as(location(instance, offset), None)).collect();
        let items = self.new_tuple(&items);
        self.give(3, items)
    }

    /// A class pattern with no arguments, for a subject of a class that the profile does not list.
    fn match_any_subject(&mut self) -> Option<()> {
        self.class_operand(1).filter(|_| self.is_trusted())?;
        let args = [self.object_at(2), self.object_at(1)];
        let answer = self.call(helper!(plain::is_instance, Word).reading(Memory::TABLE_SHAPE | Memory::SLOW), &args);
        let matches = self.decided(answer);
        self.fork(matches, false, |builder| {
            let items = builder.new_tuple(&[]);
            builder.give(3, items);
        });
        self.give(3, self.none())
    }
}
