//! Attributes and methods where the profile has seen more classes than a dispatch would test.

use backedge_runtime::members::{Access, Members};
use backedge_runtime::{Object, Type, records, types};

use super::Builder;
use super::heap::Location;
use super::value::{Known, Val};
use crate::code::{Code, Link};
use crate::ir::{Callee, Consumes, IntOp, Memory, Op, Reason, Value};

impl Builder<'_> {
    /// Some of the classes of the top of the stack, if it has been of many and nothing is known of it.
    fn many_classes(&mut self) -> Option<Vec<Type>> {
        let observed = self.observed(0).filter(|observed| observed.others > 0 && self.is_trusted())?;
        let is_unknown = matches!(self.peek(0), Val::Object(_, Known { class: None, .. }));
        (is_unknown && self.state.ruled_out.is_empty() && self.site().raised.get() == 0).then_some(())?;
        observed.cases.iter().map(|seen| seen.class.get()).collect()
    }

    /// Asks the cache about the top of the stack, and exits if it cannot tell.
    fn ask_members(&mut self, helper: Callee, members: Members) -> Value {
        let args = [self.keep(members), self.object_at(0)];
        self.checked(Op::Call(helper), &args, Reason::Attribute)
    }

    pub(super) fn load_member(&mut self, name: Object) -> Option<()> {
        let (classes, members) = (self.many_classes()?, Members::new(name, Access::Read));
        if classes.iter().all(|&class| members.has_value(class)) {
            let value = self.ask_members(helper!(Members::value, Object), members);
            return self.give(1, Val::Object(value, Known::ANYTHING));
        }
        let getter = members.getter_of(*classes.first()?)?;
        classes.iter().all(|&class| members.getter_of(class) == Some(getter)).then_some(())?;
        let code = Code::of_function(getter)?;
        let function =
            Val::Object(self.ask_members(helper!(Members::getter, Object), members), Known::of(types::function()));
        self.guard_code(function, &code);
        let owner = self.peek(0);
        self.invoke(function, &code, &[owner], &[], Link::Call, 1)
    }

    /// Finishes an instruction that looks a method up on the top of its `count` operands.
    pub(super) fn load_member_method(&mut self, name: Object, access: Access, count: usize) -> Option<()> {
        let (classes, members) = (self.many_classes()?, Members::new(name, access));
        classes.iter().all(|&class| members.method_of(class).is_some()).then_some(())?;
        let method = self.ask_members(helper!(Members::method, Object), members);
        let owner = self.peek(0);
        self.give_method(count, (Val::Object(method, Known::ANYTHING), owner))
    }

    pub(super) fn store_member(&mut self, name: Object) -> Option<()> {
        let (classes, members) = (self.many_classes()?, Members::new(name, Access::Write));
        classes.iter().all(|&class| members.has_value(class)).then_some(())?;
        let offset = self.ask_members(helper!(Members::field, Word), members);
        let instance = self.object_at(0);
        let address = self.int_op(IntOp::Add, instance, offset);
        let old = self.load_word(address, 0, Memory::ATTRIBUTES);
        let is_new = self.equals(old, 0);
        if self.site().taken.get() > 0 {
            self.fork(is_new, false, |builder| {
                let (value, add) = (builder.object_at(1), helper!(records::add_attribute, Nothing));
                let add = add.writing(Memory::ATTRIBUTES).consuming(Consumes::Operand(2));
                builder.call(add, &[instance, offset, value]);
                builder.done(2);
            });
        }
        let memory = [Memory::ATTRIBUTE_LEAVES, Memory::ATTRIBUTE_OBJECTS];
        self.overwrite(Location { address, offset: 0, holder: instance, memory, nullable: true }, 1);
        self.done(2)
    }
}
