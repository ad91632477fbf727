//! Methods of built-in types that need no call, or no true frame.

use backedge_runtime::code::Definition;
use backedge_runtime::{Type, dict, numbers, random, sequences, text, types};

use super::Builder;
use super::calls::Arguments;
use super::state::Slot;
use super::value::{Int, Known, Range, Val};
use crate::ir::{Memory, Op, Reason, Value};

/// The methods of str that always give a str.
const GIVE_TEXT: [&str; 14] = [
    "capitalize",
    "casefold",
    "center",
    "format",
    "join",
    "ljust",
    "lower",
    "lstrip",
    "replace",
    "rjust",
    "rstrip",
    "strip",
    "upper",
    "zfill",
];

impl Builder<'_> {
    /// Calls a method that is already bound. Those of the common types become unbound ones first.
    pub(super) fn call_bound_builtin(
        &mut self,
        definition: Definition,
        origin: &str,
        arguments: Arguments,
    ) -> Option<()> {
        (arguments.count + 2 == self.operands).then_some(())?;
        let owner =
            [types::list(), types::dict(), types::set(), types::str()].into_iter().find(|class| class.name() == origin);
        if let Some(owner) = owner.filter(|_| self.is_trusted()) {
            let receiver = Val::Object(self.bound_receiver(), Known::ANYTHING);
            // `dict.get` takes no notice of a subclass.
            let receiver = match receiver {
                Val::Object(dict, _) if definition.name() == "get" => Val::Object(dict, Known::of(owner)),
                _ => self.expect(receiver, owner)?,
            };
            let descriptor = self.constant(owner.builtin_method(definition.name())?, true);
            self.take_top(self.operands);
            let bound = self.peek(self.operands - 1);
            self.let_go(bound);
            self.state.set(self.entry(self.operands - 1), Slot::Dirty(descriptor));
            self.state.set(self.entry(self.operands - 2), Slot::Dirty(receiver));
            return self.call_descriptor(definition, origin, Arguments { count: arguments.count + 1, ..arguments });
        }
        let receiver = self.bound_receiver();
        let result = self.quiet_method(definition, origin, arguments, Some(receiver))?;
        self.give(self.operands, result)
    }

    fn quiet_method(
        &mut self,
        definition: Definition,
        origin: &str,
        arguments: Arguments,
        bound: Option<Value>,
    ) -> Option<Val> {
        if origin == "collections.deque"
            && ["append", "extend"].iter().any(|start| definition.name().starts_with(start))
        {
            let deque = bound.unwrap_or_else(|| self.object_at(arguments.depth(0)));
            self.guard_room_in_deque(deque, definition.name())?;
        }
        if origin == "_random.Random"
            && let Some(number) = self.draw(definition, arguments, bound)
        {
            return Some(number);
        }
        self.call_quietly([origin, definition.name()], arguments, Some((definition, bound)))
    }

    /// `random()`, or `getrandbits` of a few bits.
    fn draw(&mut self, definition: Definition, arguments: Arguments, bound: Option<Value>) -> Option<Val> {
        let count = arguments.count - usize::from(bound.is_none());
        let (method, _) =
            definition.entry(count).filter(|_| arguments.names.is_empty() && random::can_draw(definition))?;
        let bits = match count {
            0 => None,
            _ => Some(
                self.int(0)
                    .map(|bits| self.speculate(bits, 0, Range(0, 32)))
                    .filter(|bits| bits.range.within(Range(0, 32)))?,
            ),
        };
        let (generator, method) = (bound.unwrap_or_else(|| self.object_at(count)), self.word(method as i64));
        Some(match bits {
            Some(bits) => {
                let raw =
                    self.call(helper!(random::bits, Word).writing(Memory::SCRATCH), &[generator, method, bits.raw]);
                self.new_int(Int { raw, range: Range(0, (1 << bits.range.1) - 1) })
            }
            None => {
                let raw = self.call(helper!(random::fraction, Float).writing(Memory::SCRATCH), &[generator, method]);
                self.new_float(raw)
            }
        })
    }

    /// Calls a method whose receiver is the first argument.
    pub(super) fn call_descriptor(&mut self, definition: Definition, origin: &str, arguments: Arguments) -> Option<()> {
        let (name, count) = (definition.name(), arguments.count.checked_sub(1 + arguments.names.len())?);
        let class = self
            .class(arguments.depth(0))
            .filter(|&class| class.builtin_method(name).and_then(Definition::of) == Some(definition))?;
        let none = self.none();
        let result = match (origin, name, count) {
            ("list", "sort", 0) if class == types::list() => {
                self.sort_if_simple(arguments);
                self.quiet_method(definition, origin, arguments, None)
            }
            _ if !arguments.names.is_empty() => self.quiet_method(definition, origin, arguments, None),
            ("list", "append", 1) => self.append(1).map(|()| none),
            ("list", "copy", 0) if class == types::list() => {
                let args = [self.object_at(0), self.common.zero, self.word(i64::MAX)];
                self.attempt(helper!(sequences::slice, Object), &args).map(|copy| Val::Object(copy, Known::of(class)))
            }
            ("dict", "copy", 0) if class == types::dict() => self.copy_dict(helper!(dict::copy, Object)),
            ("list", "extend", 1) => self.extend(1).map(|()| none),
            ("list", "pop", 0 | 1) => {
                let (index, len) = (
                    if count == 1 { self.int(0)? } else { self.int_constant(-1) },
                    self.len(count).filter(|_| class == types::list())?,
                );
                let position = self.position(index, len, self.observed(0).and_then(|observed| observed.ints))?;
                Some(self.pop_from_list(count, position))
            }
            ("dict", "get", 1 | 2) | ("dict", "setdefault", 2) => {
                return self.get_from_dict(count, name == "setdefault");
            }
            ("dict", "pop", 1 | 2) => self.remove_from_dict(count, count - 1, (count == 2).then_some(0)),
            ("dict", "keys" | "values" | "items", 0) => {
                let view = if name == "keys" {
                    types::dict_keys()
                } else if name == "values" {
                    types::dict_values()
                } else {
                    types::dict_items()
                };
                let dict = self.peek(0);
                Some(self.new_record(view, &[dict]))
            }
            ("int", "bit_length" | "bit_count", 0) if let Some(int) = self.int(0) => {
                let helper = if name == "bit_length" {
                    helper!(numbers::bit_length, Word)
                } else {
                    helper!(numbers::bit_count, Word)
                };
                let raw = self.call(helper.reading(Memory::NONE), &[int.raw]);
                Some(self.new_int(Int { raw, range: Range(0, 64) }))
            }
            ("complex", "conjugate", 0) if class == types::complex() => self.negated_complex(false),
            ("bytearray", "append", 1)
                if self.is_trusted()
                    && let Some(byte) = self.int(0) =>
            {
                let args = [self.object_at(1), byte.raw];
                let append =
                    helper!(backedge_runtime::arrays::append_byte, Word).writing(Memory::BUFFER | Memory::BUFFER_SHAPE);
                self.checked(Op::Call(append), &args, Reason::Value);
                Some(none)
            }
            ("bytes", "decode", 0) if class == types::bytes() => self.attempt_call(Memory::NONE),
            ("set", "add", 1) => return self.add_to_set(1, &|builder| builder.give(builder.operands, none)),
            ("set", "discard" | "remove", 1) => return self.remove_from_set(name == "remove"),
            ("set" | "frozenset", "issubset" | "issuperset" | "isdisjoint", 1)
                if let Some(flag) = self.relate_sets(name) =>
            {
                Some(Val::Bool(flag))
            }
            ("str", _, 0) if let Some(flag) = self.character_test(name) => Some(Val::Bool(flag)),
            ("str", "join", 1) => self
                .class(0)
                .filter(|&items| items.is_list_or_tuple())
                .and_then(|_| self.text_method(definition, class, 1)),
            ("str", ..) if self.are_leaves((0..count).collect()) => self.text_method(definition, class, count),
            ("dict", "__contains__", 1) | ("set", "__contains__", 1) => {
                self.find(1, 0, origin == "set").map(|found| Val::Bool(self.is_nonzero(found)))
            }
            _ => self.quiet_method(definition, origin, arguments, None),
        };
        result.and_then(|result| self.give(self.operands, result))
    }

    fn character_test(&mut self, name: &str) -> Option<Value> {
        let bit = text::CLASSES.iter().position(|test| test.to_bytes() == name.as_bytes())?;
        let point = self.point(0).filter(|point| point.range.within(Range::BYTE) || self.is_trusted())?;
        let (point, table) =
            (self.guard_within(point, Range::BYTE, Reason::Value), self.address(text::character_classes()));
        Some(self.look_up_point(table, point, 1 << bit))
    }

    fn text_method(&mut self, definition: Definition, class: Type, count: usize) -> Option<Val> {
        let name = definition.name();
        // These run a codec, or look into their arguments.
        let runs_code =
            name == "encode" && count > 0 || name.starts_with("__") || ["translate", "format_map"].contains(&name);
        (class == types::str() && !runs_code).then_some(())?;
        let receiver = self.object_at(count);
        let shortcut = text::shortcut(name, count)
            .filter(|&(_, needs_text)| (!needs_text || self.is_class(0, types::str())) && !self.often_fails());
        let result = match shortcut {
            Some((shortcut, _)) => {
                let mut args = [receiver, self.common.zero];
                args[1..=count].copy_from_slice(&self.objects(count));
                let (method, shortcut) = (self.object_at(self.operands - 1), self.word(shortcut as usize as i64));
                self.attempt(helper!(text::call_with_shortcut, Object), &[args[0], args[1], shortcut, method])?
            }
            None if name == "format" => self.attempt_call(Memory::NONE)?.reference()?.0,
            None => self.call_directly(definition, receiver, count, Memory::NONE)?.reference()?.0,
        };
        Some(match name {
            _ if name.starts_with("is") || name.ends_with("swith") => {
                Val::Bool(self.is_object(result, backedge_runtime::Object::bool(true)))
            }
            // Joining one item gives that item only if it is exactly a str.
            _ if GIVE_TEXT.contains(&name) => Val::Object(result, Known::of(types::str())),
            "split" | "rsplit" | "splitlines" => Val::Object(result, Known::of(types::list())),
            _ => Val::Object(result, Known::ANYTHING),
        })
    }
}
