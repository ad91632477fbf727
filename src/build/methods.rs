//! Methods of built-in types that need no call, or no true frame.

use backedge_runtime::code::{Convention, Definition};
use backedge_runtime::{Owned, Type, ops, sequences, text, types};

use super::Builder;
use super::calls::Arguments;
use super::state::Slot;
use super::value::{Int, Known, Range, Val};
use crate::ir::{Callee, Memory, Reason, Rep, Value};

/// Stands for the state of a random generator, which nothing else reads.
const HIDDEN_STATE: Memory = Memory::SCRATCH;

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

fn lookup(class: Type, name: &str) -> Option<backedge_runtime::Object> {
    class.lookup(Owned::name(&std::ffi::CString::new(name).ok()?))
}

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
        if let Some(owner) = owner.filter(|_| self.site().distrust.get() == 0) {
            let receiver = Val::Object(self.bound_receiver(), Known::ANYTHING);
            let (receiver, descriptor) =
                (self.expect(receiver, owner)?, self.constant(lookup(owner, definition.name())?, true));
            self.take_top(self.operands);
            let bound = self.peek(self.operands - 1);
            self.let_go(bound);
            self.state.set(self.entry(self.operands - 1), Slot::Dirty(descriptor));
            self.state.set(self.entry(self.operands - 2), Slot::Dirty(receiver));
            return self.call_descriptor(definition, origin, Arguments { count: arguments.count + 1, ..arguments });
        }
        let receiver = self.bound_receiver();
        let result = self.opaque_method(definition, origin, receiver, arguments.count)?;
        self.give(self.operands, result)
    }

    /// Calls a method whose receiver is the first argument.
    pub(super) fn call_descriptor(&mut self, definition: Definition, origin: &str, arguments: Arguments) -> Option<()> {
        let (name, count) = (definition.name(), arguments.count.checked_sub(1).filter(|_| arguments.names.is_empty())?);
        let class =
            self.class(count).filter(|&class| lookup(class, name).and_then(Definition::of) == Some(definition))?;
        let none = self.none();
        let result = match (origin, name, count) {
            ("list", "append", 1) => self.append(1).map(|()| none),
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
            ("int", "bit_length", 0) if let Some(int) = self.int(0) => {
                let raw =
                    self.call(helper!(backedge_runtime::numbers::bit_length, Word).reading(Memory::NONE), &[int.raw]);
                Some(self.new_int(Int { raw, range: Range(0, 64) }))
            }
            ("set", "add", 1) => return self.add_to_set(1, &|builder| builder.give(builder.operands, none)),
            ("set", "discard" | "remove", 1) => return self.remove_from_set(name == "remove"),
            ("str", _, 0) if let Some(flag) = self.character_test(name) => Some(Val::Bool(flag)),
            ("str", "join", 1) => self
                .class(0)
                .filter(|&items| items == types::list() || items == types::tuple())
                .and_then(|_| self.text_method(definition, class, 1)),
            ("str", ..) if self.are_leaves((0..count).collect()) => self.text_method(definition, class, count),
            ("list", "clear" | "count" | "index" | "remove" | "sort", 0 | 1)
                if class == types::list() && self.are_leaves((0..count).collect()) =>
            {
                self.guard_plain(count)?;
                if name == "sort" {
                    let list = self.object_at(count);
                    let sorts = self.call(helper!(sequences::is_sortable, Word).reading(Memory::LISTS), &[list]);
                    self.guard_differs(sorts, 0, Reason::Type);
                }
                let list = self.object_at(count);
                self.call_directly(
                    definition,
                    list,
                    count,
                    if name == "count" || name == "index" { Memory::NONE } else { Memory::LISTS },
                )
            }
            _ => {
                let receiver = self.object_at(count);
                self.opaque_method(definition, origin, receiver, count)
            }
        };
        result.and_then(|result| self.give(self.operands, result))
    }

    fn character_test(&mut self, name: &str) -> Option<Value> {
        let bit = text::CLASSES.iter().position(|test| test.to_bytes() == name.as_bytes())?;
        let point = self.point(0).filter(|point| point.range.within(Range::BYTE) || self.site().distrust.get() == 0)?;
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
            .filter(|_| (count == 0 || self.is_class(0, types::str())) && !self.often_fails());
        let result = match shortcut {
            Some(shortcut) => {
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

    /// The methods that run no Python code, given what is checked here of their arguments.
    fn opaque_method(&mut self, definition: Definition, origin: &str, receiver: Value, count: usize) -> Option<Val> {
        let (memory, leaves) = match (origin, definition.name()) {
            ("list", "copy")
            | ("int", "bit_length" | "bit_count")
            | ("float", "is_integer")
            | ("complex", "conjugate") => (Memory::NONE, 0..0),
            ("list", "reverse") => (Memory::LISTS, 0..0),
            ("list", "insert") => (Memory::LISTS, 1..count),
            ("bytearray", "append") => (Memory::BUFFER | Memory::BUFFER_SHAPE, 0..count),
            ("array.array", "append") => (Memory::BUFFER | Memory::BUFFER_SHAPE, 0..count),
            ("collections.deque", "pop" | "popleft") => (Memory::LIST_SHAPE, 0..0),
            ("collections.deque", "append" | "appendleft") if self.site().distrust.get() == 0 => {
                let at_left = self.word((definition.name() == "appendleft").into());
                let is_quiet = self.call(helper!(sequences::deque_appends_quietly, Word), &[receiver, at_left]);
                self.guard_differs(is_quiet, 0, Reason::Value);
                (Memory::LIST_SHAPE, 0..0)
            }
            ("_random.Random", "random" | "getrandbits") => (HIDDEN_STATE, 0..count),
            _ => return None,
        };
        self.are_leaves(leaves.collect()).then_some(())?;
        let result = self.call_directly(definition, receiver, count, memory)?;
        Some(match (result, definition.name()) {
            (Val::Object(object, _), "random") => Val::Object(object, Known::of(types::float())),
            (Val::Object(object, _), "getrandbits" | "bit_length" | "bit_count") => {
                Val::Object(object, Known::of(types::int()))
            }
            (_, "append" | "appendleft" | "insert" | "reverse") => self.none(),
            _ => result,
        })
    }

    /// Calls the C function itself, on the top `count` entries.
    fn call_directly(&mut self, definition: Definition, receiver: Value, count: usize, memory: Memory) -> Option<Val> {
        let Some((function, convention)) = definition.entry(count) else { return self.attempt_call(memory) };
        let mut args = self.objects(count);
        let callee = if convention == Convention::Direct {
            args.insert(0, receiver);
            args.resize(2, self.common.zero);
            Callee::new("a method written in C", function, Rep::Object)
        } else {
            args.extend([receiver, self.word(count as i64), self.word(function as i64)]);
            helper!(ops::call_with_array, Object).with_array(count)
        };
        Some(Val::Object(self.attempt(callee.writing(memory), &args)?, Known::ANYTHING))
    }
}
