//! Functions, methods and classes of C that run no Python code, given the right arguments. Native
//! code calls them as they are, with the frames left out of date.

use backedge_runtime::code::{Convention, Definition};
use backedge_runtime::{Type, library, numbers, ops, plain, types};

use super::Builder;
use super::calls::Arguments;
use super::value::{Known, Val};
use crate::bytecode::Op as Bytecode;
use crate::ir::{Callee, Kind, Memory, Reason, Rep, Value};

/// What an argument has to be.
#[derive(Clone, Copy)]
enum Need {
    /// It is only stored, or has been checked.
    Any,
    Leaf,
    /// Plain data, which may be compared, hashed and freed. It has few items, since checking them
    /// must not take longer than the call; or any number, if the call goes through the `Whole` of it.
    Plain,
    Whole,
    /// A built-in container, whose items are only copied.
    Items,
    /// The same or a built-in iterator, of which only `iter` is asked.
    Source,
    /// A leaf, or a value of one of the `VALUES`.
    Value,
}

use Need::{Any, Items, Leaf, Plain, Source, Whole};

/// The types of the standard library whose instances are as harmless as numbers.
const VALUES: [&str; 2] = ["datetime.date", "datetime.timedelta"];

const NOTHING: Memory = Memory::NONE;
const BUFFERS: Memory = Memory::BUFFER.union(Memory::BUFFER_SHAPE);
/// Stands for state that nothing else reads, such as a random generator's.
const HIDDEN: Memory = Memory::SCRATCH;

/// The module or type, the names there, the memory that they write, and what the arguments need.
/// A method's receiver is its first argument, and the last need goes for all further ones.
type Row = (&'static str, &'static str, Memory, &'static [Need]);

#[rustfmt::skip]
const QUIET: &[Row] = &[
    ("builtins", "abs ascii bin chr divmod format hex len oct ord pow repr round", NOTHING, &[Leaf]),
    ("builtins", "callable", NOTHING, &[Any]),
    ("_struct", "calcsize pack unpack unpack_from", NOTHING, &[Leaf]),
    ("time", "monotonic perf_counter perf_counter_ns time", HIDDEN, &[Leaf]),
    ("builtins", "all any hash", NOTHING, &[Plain]),
    ("builtins", "max min sum", NOTHING, &[Whole]),
    ("backedge", "sort_by", Memory::LISTS, &[Any, Whole, Leaf]),
    ("math", "lcm prod", NOTHING, &[Plain]),
    ("math", "*", NOTHING, &[Whole]),
    ("cmath", "*", NOTHING, &[Leaf]),
    ("_operator", "add sub mul truediv floordiv mod neg and_ or_ xor lshift rshift not_", NOTHING, &[Leaf]),
    ("_operator", "lt le eq ne ge gt", NOTHING, &[Plain]),
    ("_bisect", "bisect_left bisect_right", NOTHING, &[Plain]),
    ("_bisect", "insort_left insort_right", Memory::LISTS, &[Plain]),
    ("_heapq", "heapify", Memory::LISTS, &[Whole]),
    ("int", "bit_length bit_count to_bytes", NOTHING, &[Any, Leaf]),
    ("float", "is_integer as_integer_ratio", NOTHING, &[Any]),
    ("complex", "conjugate", NOTHING, &[Any]),
    ("str", "startswith endswith", NOTHING, &[Leaf, Plain, Leaf]),
    ("bytes", "count endswith find hex index join lower replace rfind split startswith strip upper", NOTHING, &[Leaf, Plain]),
    ("bytearray", "append extend pop", BUFFERS, &[Any, Leaf]),
    ("array.array", "append", BUFFERS, &[Any, Leaf]),
    ("tuple", "count index", NOTHING, &[Plain]),
    ("list", "copy", NOTHING, &[Any]),
    ("list", "count index", NOTHING, &[Plain]),
    ("list", "clear sort", Memory::LISTS, &[Whole]),
    ("list", "remove", Memory::LISTS, &[Plain]),
    ("list", "reverse", Memory::LISTS, &[Any]),
    ("list", "insert", Memory::LISTS, &[Any, Leaf, Any]),
    ("set", "copy difference intersection isdisjoint issubset issuperset union", NOTHING, &[Plain]),
    ("frozenset", "difference intersection isdisjoint issubset issuperset union", NOTHING, &[Plain]),
    ("set", "difference_update update", Memory::TABLES, &[Plain]),
    ("set", "clear", Memory::TABLES, &[Whole]),
    ("set", "pop", Memory::TABLES, &[Any]),
    ("collections.deque", "pop popleft rotate", Memory::LIST_SHAPE, &[Any, Leaf]),
    // Their callers have checked that nothing falls out at the other end.
    ("collections.deque", "append appendleft", Memory::LIST_SHAPE, &[Any]),
    ("collections.deque", "extend extendleft", Memory::LIST_SHAPE, &[Any, Items]),
    ("_random.Random", "random getrandbits", HIDDEN, &[Any, Leaf]),
    ("re.Match", "end span start", NOTHING, &[Any, Leaf]),
    ("datetime.date", "isoformat isoweekday toordinal weekday", NOTHING, &[Need::Value]),
    ("datetime.timedelta", "total_seconds", NOTHING, &[Need::Value]),
    // Classes.
    ("type", "list tuple", NOTHING, &[Items]),
    ("type", "set frozenset", NOTHING, &[Whole]),
    ("type", "datetime.date datetime.timedelta itertools.count operator.itemgetter slice", NOTHING, &[Leaf]),
    ("type", "collections.deque", NOTHING, &[Items]),
    ("type", "itertools.chain itertools.compress itertools.pairwise", NOTHING, &[Source]),
    ("type", "itertools.dropwhile itertools.filterfalse itertools.starmap itertools.takewhile", NOTHING, &[Any, Source]),
    ("type", "itertools.islice", NOTHING, &[Source, Leaf]),
    ("type", "itertools.repeat", NOTHING, &[Any, Leaf]),
    ("type", "itertools.combinations itertools.permutations", NOTHING, &[Items, Leaf]),
    ("type", "itertools.product", NOTHING, &[Items]),
];

/// The origins that are modules. Any other is the class of a method.
pub const MODULES: [&str; 10] =
    ["builtins", "math", "cmath", "_operator", "_bisect", "_heapq", "_functools", "_struct", "time", "backedge"];

/// The names of arguments that change none of that.
const OPTIONS: [&str; 9] = ["reverse", "repeat", "days", "weeks", "hours", "minutes", "seconds", "signed", "ndigits"];

/// The functions that can take long over small ints. Signals are put off during a quiet call.
const GROWING: [&str; 5] = ["comb", "factorial", "perm", "pow", "round"];

/// Whether the function might multiply, divide or print a long int, during which CPython answers signals.
fn answers_signals(origin: &str, name: &str) -> bool {
    match origin {
        "type" => name.starts_with("datetime"),
        "math" => GROWING.contains(&name) || ["gcd", "isqrt", "lcm", "prod", "sumprod"].contains(&name),
        "builtins" => !["all", "any", "callable", "hash", "len", "max", "min", "sum"].contains(&name),
        _ => origin != "_bisect",
    }
}

pub fn is_value(class: Type) -> bool {
    class.is_one_of(&VALUES)
}

/// Whether iterating over an instance runs no Python code, and frees nothing.
pub fn has_items(class: Type) -> bool {
    let containers = [types::list, types::tuple, types::set, types::frozenset, types::dict, types::dict_keys];
    containers.iter().any(|container| container() == class)
        || class.is_leaf() && class.is_iterable()
        || class.is_deque()
}

impl Builder<'_> {
    /// Calls something in the table. A method that is already bound has its `receiver` apart from the arguments.
    pub(super) fn call_quietly(
        &mut self,
        [origin, name]: [&str; 2],
        arguments: Arguments,
        method: Option<(Definition, Option<Value>)>,
    ) -> Option<Val> {
        let is_named = |names: &str| names == "*" || names.split(' ').any(|known| known == name);
        let &(_, _, memory, needs) = QUIET.iter().find(|&&(known, names, ..)| known == origin && is_named(names))?;
        arguments.names.iter().all(|name| OPTIONS.contains(&&*name.text())).then_some(())?;
        let receiver = method.and_then(|(_, receiver)| receiver);
        (receiver.is_none() || matches!(needs[0], Any)).then_some(())?;
        let positional = arguments.count - arguments.names.len();
        for index in 0..arguments.count {
            let need = needs[(index + usize::from(receiver.is_some())).min(needs.len() - 1)];
            self.meet(if index < positional { need } else { Leaf }, arguments.depth(index))?;
        }
        if GROWING.contains(&name) {
            self.guard_brief(&(0..arguments.count).map(|index| arguments.depth(index)).collect::<Vec<_>>());
        }
        let result = match method.filter(|_| arguments.names.is_empty()) {
            Some((definition, receiver)) => {
                let count = arguments.count - usize::from(receiver.is_none());
                let receiver = receiver.unwrap_or_else(|| self.object_at(count));
                self.call_directly(definition, receiver, count, memory)?
            }
            None => self.attempt_whole_call(memory, memory == NOTHING && answers_signals(origin, name))?,
        };
        let (object, _) = result.reference()?;
        Some(match name {
            "random" => Val::Object(object, Known::of(types::float())),
            "getrandbits" | "bit_length" | "bit_count" => Val::Object(object, Known::of(types::int())),
            "append" | "appendleft" | "insert" | "reverse" => self.none(),
            _ => result,
        })
    }

    fn meet(&mut self, need: Need, depth: usize) -> Option<()> {
        match need {
            Any => Some(()),
            Leaf => self.is_leaf(depth).then_some(()),
            Plain => self.guard_plain(depth),
            Whole => self.guard_items(depth, helper!(plain::is_plain::<true>, Word)),
            Source if self.class(depth).is_some_and(|class| class.is_permanent() && class.iterates_itself()) => {
                Some(())
            }
            Items | Source => self.can_list_quietly(depth).then_some(()),
            Need::Value => self.class(depth).filter(|&class| class.is_leaf() || is_value(class)).map(drop),
        }
    }

    fn is_known_plain(&self, val: Val) -> bool {
        val.is_leaf() || self.fields_of(val, &Kind::Tuple).is_some_and(|items| items.iter().all(|item| item.is_leaf()))
    }

    /// Exits unless the operand at `depth` is plain data with few items.
    pub(super) fn guard_plain(&mut self, depth: usize) -> Option<()> {
        self.guard_items(depth, helper!(plain::is_plain::<false>, Word))
    }

    fn guard_items(&mut self, depth: usize, check: Callee) -> Option<()> {
        let val = self.peek(depth);
        if self.is_leaf(depth) || self.is_known_plain(val) {
            return Some(());
        }
        let containers = [types::list(), types::tuple(), types::set(), types::frozenset(), types::slice()];
        (self.is_trusted() && containers.contains(&self.class(depth)?)).then_some(())?;
        let object = self.object_at(depth);
        let is_plain = self.call(check.reading(Memory::LISTS | Memory::TABLE_SHAPE), &[object]);
        self.guard_differs(is_plain, 0, Reason::Type);
        Some(())
    }

    /// Exits if a power, or a function like one, of the operands at these depths could take long.
    pub(super) fn guard_brief(&mut self, depths: &[usize]) {
        if depths.iter().any(|&depth| self.is_class(depth, types::float())) {
            return;
        }
        let mut args: Vec<Value> = depths.iter().map(|&depth| self.object_at(depth)).collect();
        args.push(self.word(depths.len() as i64));
        let is_brief = self.call(helper!(numbers::is_brief_power, Word).with_array(depths.len()), &args);
        self.guard_differs(is_brief, 0, Reason::Value);
    }

    /// Exits if appending to a deque would push out something whose death could be seen.
    pub(super) fn guard_room_in_deque(&mut self, deque: Value, method: &str) -> Option<()> {
        self.is_trusted().then_some(())?;
        let [at_left, several] =
            [method.ends_with("left"), method.starts_with("extend")].map(|flag| self.word(flag.into()));
        let is_quiet = self.call(helper!(library::deque_appends_quietly, Word), &[deque, at_left, several]);
        self.guard_differs(is_quiet, 0, Reason::Value);
        Some(())
    }

    /// Makes the call as it stands, knowing that it runs no Python code and writes only `memory`.
    pub(super) fn attempt_call(&mut self, memory: Memory) -> Option<Val> {
        self.attempt_whole_call(memory, memory == Memory::NONE)
    }

    fn attempt_whole_call(&mut self, memory: Memory, answers_signals: bool) -> Option<Val> {
        let Bytecode::Call { count, keywords } = self.state.top().instruction().op else { return None };
        let mut args = self.objects(self.operands);
        let result = if answers_signals {
            let helper = if keywords { ops::call_with_keywords } else { ops::call };
            self.attempt_undisturbed(helper, count as usize, args.to_vec())?
        } else {
            args.push(self.word(count.into()));
            let callee = if keywords { helper!(ops::call_with_keywords, Object) } else { helper!(ops::call, Object) };
            self.attempt(callee.with_array(self.operands).writing(memory), &args)?
        };
        Some(Val::Object(result, Known::ANYTHING))
    }

    /// Calls the C function of a method itself, on the top `count` entries.
    pub(super) fn call_directly(
        &mut self,
        definition: Definition,
        receiver: Value,
        count: usize,
        memory: Memory,
    ) -> Option<Val> {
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
