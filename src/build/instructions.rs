//! Builds one instruction.

use backedge_runtime::{Object, records, types};

use super::Builder;
use super::state::Slot;
use super::value::{Known, Val};
use crate::bytecode::{Op, Pc, Test};
use crate::code::Site;
use crate::ir::{Reason, Value};

/// A branch is laid out of the way if it is taken this much less often than it is reached.
const COLD_RATIO: u32 = 64;
/// And may become a select unless one way is this rare.
const UNPREDICTABLE_RATIO: u32 = 16;

impl Builder<'_> {
    /// `None` if the instruction must take its generic path.
    pub(super) fn instruction(&mut self, op: Op) -> Option<()> {
        self.operands = op.operands() as usize;
        if self.operands > 0 && self.site().distrust.get() >= Site::OPAQUE {
            return None;
        }
        match op {
            Op::Nop | Op::Resume => self.done(0),
            Op::Pop => self.done(1),
            Op::PushNull => self.give(0, Val::Null),
            Op::Copy(depth) => {
                let val = self.peek_nullable(depth as usize);
                self.give(0, val)
            }
            Op::Swap(depth) => {
                self.take_top(depth as usize + 1);
                let slots = &mut self.state.top_mut().slots;
                let top = slots.len() - 1;
                slots.swap(top, top - depth as usize);
                self.done(0)
            }
            Op::Constant(constant) => {
                let val = self.constant(constant, self.depth() == 0 || self.state.top().code.is_hidden());
                self.give(0, val)
            }
            Op::Load(index) => {
                let val = self.read(self.local(index), false);
                (val != Val::Null).then(|| self.give(0, val))?
            }
            Op::LoadChecked(index) => {
                let val = self.read(self.local(index), true);
                let val = self.bound(val)?;
                self.give(0, val)
            }
            Op::Take(index) => {
                let val = self.take(self.local(index), true);
                self.state.set(self.local(index), Slot::Dirty(Val::Null));
                self.give(0, val)
            }
            Op::Store(index) => {
                // A leaf that is known to be there can stay until the local is written back, and lend its box.
                if let Some(class) = self
                    .result_type()
                    .filter(|class| class.is_leaf() && self.site().taken.get() == 0 && self.is_trusted())
                    && self.state.slot(self.local(index)) == Slot::Stored
                {
                    let old = self.read(self.local(index), true);
                    self.expect(old, class);
                }
                let val = self.pop();
                self.write(self.local(index), val);
                self.done(0)
            }
            Op::Delete(index) => {
                let val = self.read(self.local(index), true);
                self.bound(val)?;
                self.write(self.local(index), Val::Null);
                self.done(0)
            }
            Op::MakeCell(index) => {
                let contents = self.take(self.local(index), true);
                let cell = self.new_cell(contents);
                self.state.set(self.local(index), Slot::Dirty(cell));
                self.done(0)
            }
            Op::CopyFreeVariables(count) => self.copy_free_variables(count as usize),
            Op::LoadCell(index) => self.load_cell(index),
            Op::StoreCell(index) => self.store_cell(index),
            Op::Jump(target) => {
                self.goto(target);
                Some(())
            }
            Op::BackEdge(header) => {
                let (code, pc) = self.current.clone();
                let latch = code.bytecode.loop_at(header)?.latch;
                self.goto(if pc < latch && code.bytecode[pc].handler == code.bytecode[latch].handler {
                    latch
                } else {
                    header
                });
                Some(())
            }
            Op::Branch { test, when, target } => self.conditional_jump(test, when, target),
            Op::ForIter(_) | Op::Next | Op::Send(_) => self.step(),
            Op::Yield { delegating } => self.yield_value(delegating),
            Op::ReturnGenerator => self.return_generator(),
            Op::Return => self.return_value(),
            Op::Raise => self.raise(),
            Op::Call { count, keywords } => self.call_operand(count as usize, keywords),
            Op::LoadMethod(name) => self.load_method(name),
            Op::LoadSpecial(name) => self.load_special(name),
            Op::LoadSuperMethod { name, .. } => self.load_super_method(name),
            Op::Unpack { before, after } => self.unpack(before as usize, after.map(|after| after as usize)),
            Op::LoadField(field) => {
                let record = self.peek(0);
                let val = match self.field(record, field) {
                    Val::Null => self.none(),
                    Val::Object(object, known)
                        if known.nullable && self.site().result().is_some_and(|seen| seen.has(types::none())) =>
                    {
                        let is_null = self.same(object, self.common.unbound);
                        Val::Object(self.select(is_null, self.common.none, object), Known::ANYTHING)
                    }
                    val => self.bound(val)?,
                };
                self.give(1, val)
            }
            Op::StoreField(field) => {
                let (record, int) = (self.peek(0), self.peek(1).int()?);
                self.set_int_field(record, field, int);
                self.done(2)
            }
            Op::ClearField(field) => {
                let record = self.peek(0);
                self.set_field(record, field, Val::Null);
                self.done(1)
            }
            Op::SpareResult => {
                let iterator = self.peek(0);
                let result = self.spare_result(iterator, records::RESULT);
                self.give(1, result)
            }
            Op::StoreResult(index) => {
                let (result, item) = (self.pop(), self.pop());
                self.store_result(result, index as usize, item);
                self.done(0)
            }
            Op::Operation(operation) => self.operation(operation),
            Op::Spread => self.class(1).filter(|class| class.is_list_or_tuple()).and_then(|_| self.done(0)),
            Op::CallUnpacked => self.call_unpacked(),
            Op::MergeKeywords => self.merge_keywords(),
            Op::Reraise(_) | Op::Unsupported(_) => None,
        }
    }

    /// Whether the value is None.
    pub(super) fn is_none(&mut self, val: Val) -> Value {
        match (self.sure_class(val), val.reference()) {
            (None, Some((object, _))) => self.same(object, self.common.none),
            (class, _) => self.flag(class == Some(types::none())),
        }
    }

    /// Whether the next instruction is this one.
    pub(super) fn is_followed_by(&self, op: Op) -> bool {
        self.current.0.bytecode[self.current.1 + 1].op == op
    }

    fn conditional_jump(&mut self, test: Test, when: bool, target: Pc) -> Option<()> {
        let flag = match (test, self.peek(0)) {
            (Test::None, val) => self.is_none(val),
            (Test::True, Val::Bool(flag)) => flag,
            (Test::True, val) => {
                let object = self.object(val);
                self.is_object(object, Object::bool(true))
            }
        };
        let jumps = self.invert_if(!when, flag);
        let (next, count, taken) = (self.state.top().pc + 1, self.site().count.get(), self.site().taken.get());
        let sides = [(target, taken), (next, count.saturating_sub(taken))];
        let is_unseen =
            sides.map(|(pc, count)| count == 0 && (self.depth() > 0 || self.is_in_region(pc)) && !self.is_wary());
        if self.known_flag(jumps).is_none() && is_unseen[0] != is_unseen[1] {
            self.guard(jumps, is_unseen[1], Reason::ColdBranch);
            self.discard(1);
            self.goto(if is_unseen[1] { target } else { next });
            return Some(());
        }
        // What follows a loop is not cold, however rarely the loop ends.
        let code = self.current.0.clone();
        let stays = |pc| code.bytecode.loops.iter().all(|found| found.contains(pc) || !found.contains(self.current.1));
        let cold = sides.map(|(pc, runs)| runs < count / COLD_RATIO && stays(pc));
        let is_unpredictable = sides.iter().all(|&(_, runs)| runs >= count / UNPREDICTABLE_RATIO);
        self.before_branch = (is_unpredictable && self.known_flag(jumps).is_none()).then(|| self.snapshot());
        self.discard(1);
        self.split(jumps, cold, |builder| builder.jump(target));
        self.before_branch = None;
        self.jump(next);
        Some(())
    }
}
