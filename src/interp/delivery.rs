//! What an instruction does with the result of the Python function that it has called.

use backedge_runtime::{Args, Object, Owned, Raises, Type, api, special};

use super::calls::Arguments;
use super::{Activation, Finished, Flow};
use crate::bytecode::{Op, Operation, Pc};
use crate::code::{Link, remaining_methods};

impl Activation<'_> {
    /// Completes the instruction at `pc`, whose callee has finished.
    pub fn deliver(self, pc: Pc, link: Link, finished: Finished) -> Flow {
        let op = self.code.bytecode[pc].op;
        let complete = |finished: Finished| {
            if let (Link::Descriptor, Op::Operation(Operation::LoadAttribute(name)), Finished::Raised) =
                (link, op, &finished)
            {
                special::name_missing_attribute(self.peek(0), name);
            }
            let result = finished.value()?;
            let result = match (link, op) {
                (Link::Statement, _) => return Some(Flow::At(pc + 1)),
                (Link::Initialize, _) => return special::check_initialized(*result).map(|_| Flow::At(pc + 1)),
                (Link::Length, Op::Operation(Operation::ToBool)) => {
                    api::truth(api::PyObject_IsTrue(*special::check_length(*result)?))?
                }
                (Link::Length, _) => special::check_length(*result)?,
                (Link::Call, Op::Call { .. }) if self.code.site(pc).has_routines() => return self.end_call(pc, result),
                (Link::Truth, _) => special::check_truth(result)?,
                (Link::Again, _) => {
                    self.frame.push(result);
                    return Some(Flow::At(pc));
                }
                (Link::Construct, _) => {
                    let entries = op.operands();
                    special::initialize(*result, Type(self.peek(entries - 1)), || self.packed_arguments(op))?;
                    self.discard(entries);
                    result
                }
                (Link::Descriptor, _) => {
                    self.discard(1);
                    result
                }
                (Link::Iterator, _) => special::check_iterator(*self.pop(), result)?,
                (Link::Membership, Op::Operation(Operation::Contains(inverted))) => {
                    Object::bool((*api::truth(api::PyObject_IsTrue(*result))? == Object::bool(true)) != inverted).own()
                }
                (Link::Operator | Link::Unequal, Op::Operation(operation)) => {
                    let (right, left) = (self.pop(), self.pop());
                    let result = match link == Link::Unequal && *result != Object::not_implemented() {
                        true => api::truth(api::PyObject_Not(*result)),
                        false => finish_operator(operation, *left, *right, result),
                    };
                    drop(if operation.releases_left_first() && result.is_some() {
                        [left, right]
                    } else {
                        [right, left]
                    });
                    result?
                }
                _ => result,
            };
            Some(self.push_result(pc, result))
        };
        if link == Link::Step { self.deliver_step(pc, op, finished) } else { complete(finished) }
            .unwrap_or(Flow::Raising(pc))
    }

    /// The arguments of a call, which are on the stack, as a tuple and a dict.
    fn packed_arguments(self, op: Op) -> Option<(Owned, Option<Owned>)> {
        let Op::Call { keywords, .. } = op else {
            return Some((self.peek(1).own(), self.frame.peek(0).object().map(Object::own)));
        };
        let given: Arguments = (usize::from(keywords)..op.operands() as usize - 1)
            .rev()
            .filter_map(|depth| self.frame.peek(depth).object())
            .collect();
        let names = if keywords { self.peek(0).tuple_items() } else { &[] };
        let (positional, named) = given.split_at(given.len() - names.len());
        Some((
            Owned::tuple(positional)?,
            Some(api::_PyDict_FromItems(Args::of(names), 1, Args::of(named), 1, names.len())?),
        ))
    }
}

fn finish_operator(operation: Operation, left: Object, right: Object, mut result: Owned) -> Raises {
    let declined = *result == Object::not_implemented();
    match operation {
        Operation::Binary(op, in_place) if declined => {
            for (method, is_reflected) in remaining_methods(op, in_place, [left.ty(), right.ty()]) {
                let result = method.own().call(&if is_reflected { [right, left] } else { [left, right] })?;
                if *result != Object::not_implemented() {
                    return Some(result);
                }
            }
            return special::unsupported_operands(
                &format!("{}{}", op.symbol(), if in_place { "=" } else { "" }),
                left,
                right,
            );
        }
        Operation::Compare(op, to_bool) => {
            if declined {
                result = special::compare_reflected(left, right, op as i32)?;
            }
            if to_bool {
                result = api::truth(api::PyObject_IsTrue(*result))?;
            }
        }
        _ => {}
    }
    Some(result)
}
