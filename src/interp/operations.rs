//! The instructions whose whole meaning is one helper, and what the profile keeps of them.

use backedge_runtime::{Args, Object, Raises, dict, peek, sequences, text, types};

use super::{Activation, Flow, with_room};
use crate::bytecode::{Binary, Op, Operation, Pc};
use crate::code::{Site, Special};

impl Activation<'_> {
    /// Each of the commonest gets a copy of `operate` that knows which it is.
    #[inline(always)]
    pub(super) fn operation(self, pc: Pc, site: &Site, operation: &Operation) -> Option<Flow> {
        match *operation {
            Operation::Binary(op, in_place) => self.operate(pc, site, Operation::Binary(op, in_place)),
            Operation::Compare(op, to_bool) => self.operate(pc, site, Operation::Compare(op, to_bool)),
            Operation::ToBool => self.operate(pc, site, Operation::ToBool),
            Operation::LoadItem => self.operate(pc, site, Operation::LoadItem),
            Operation::LoadAttribute(name) => self.operate(pc, site, Operation::LoadAttribute(name)),
            Operation::LoadGlobal(name) => self.operate(pc, site, Operation::LoadGlobal(name)),
            operation => self.other_operation(pc, site, operation),
        }
    }

    #[inline(never)]
    fn other_operation(self, pc: Pc, site: &Site, operation: Operation) -> Option<Flow> {
        match operation {
            Operation::DictUpdate(_) if self.peek(0).ty() != types::dict() => self.decline(pc),
            _ => self.operate(pc, site, operation),
        }
    }

    #[inline(always)]
    fn operate(self, pc: Pc, site: &Site, operation: Operation) -> Option<Flow> {
        let signature = operation.signature();
        let container = signature.container.map(|depth| self.peek(signature.operands + depth));
        with_room(
            signature.operands + 1,
            #[inline(always)]
            |room| {
                room[0] = container;
                self.gather(site, &mut room[1..]);
                let operands = &room[usize::from(container.is_none())..];
                if let Some(receiver) = Special::receiver(operation).and_then(|index| operands[index]) {
                    if receiver.ty() == types::coroutine() {
                        return self.decline(pc);
                    }
                    if operands.iter().flatten().any(|operand| !operand.ty().is_permanent())
                        && let Some(flow) = self.call_special(pc, operation, receiver, operands)
                    {
                        return Some(flow);
                    }
                    self.record_contents(site, operation, receiver);
                    if let Operation::Binary(Binary::Add, in_place) = operation
                        && (receiver.ty() == types::str() || receiver.ty() == types::list())
                        && let Some(sum) = self.concatenate(pc, receiver, self.peek(0), in_place)
                    {
                        return Some(self.push_result(pc, sum?));
                    }
                }
                let result = (signature.helper)(Args::of(operands), signature.immediate);
                if operation.releases_left_first() && result.is_some() {
                    let right = self.frame.pop();
                    drop([self.frame.pop(), right]);
                } else {
                    self.discard(signature.operands - signature.kept);
                }
                let result = result?;
                if signature.has_result {
                    site.record_result(*result);
                    self.frame.push(result);
                }
                Some(Flow::At(pc + 1))
            },
        )
    }

    /// Records what a store will replace, or that a load will not find its value in the usual place.
    #[inline(always)]
    fn record_contents(self, site: &Site, operation: Operation, receiver: Object) {
        let item = || {
            let (key, place) = (self.peek(0), peek::item_place(receiver, self.peek(0)));
            if receiver.ty() == types::dict() {
                site.record_entry(|| dict::entry_index(receiver, key, place?));
            }
            place.map(|place| place.read(0))
        };
        match operation {
            Operation::StoreItem => site.record_overwritten(item()),
            Operation::StoreAttribute(name) => site.record_overwritten(peek::attribute_if_simple(receiver, name)),
            Operation::LoadItem if item().is_none() => Site::bump(&site.taken),
            Operation::LoadAttribute(name)
                if site.is_sampled() && peek::attribute_if_simple(receiver, name).is_none() =>
            {
                Site::bump(&site.taken)
            }
            _ => {}
        }
    }

    /// Adds two lists or strs, of which the left may be used up. A str is when the next instruction
    /// stores over its only other reference.
    fn concatenate(self, pc: Pc, left: Object, right: Object, in_place: bool) -> Option<Raises> {
        let concatenate = match self.code.bytecode[pc + 1].op {
            _ if left.ty() != right.ty() => return None,
            _ if left.ty() == types::list() && !in_place => sequences::concatenate,
            Op::Store(index) if left.ty() == types::str() && self.frame.slot(index as usize).object() == Some(left) => {
                text::append
            }
            _ => return None,
        };
        let (right, left) = (self.pop(), self.pop());
        if let Op::Store(index) = self.code.bytecode[pc + 1].op
            && left.ty() == types::str()
        {
            self.frame.replace(index as usize, Object::none().own().into());
        }
        Some(concatenate(left, *right))
    }
}
