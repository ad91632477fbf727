//! Calls: what is called, and how the arguments of a Python function are bound.

use std::rc::Rc;

use backedge_runtime::code::CodeObject;
use backedge_runtime::layout::*;
use backedge_runtime::{Object, Type, dict, library, name, operators, text, types};
use smallvec::SmallVec;

use super::Builder;
use super::tables::value_slot;
use super::value::{Int, Known, Range, Val};
use crate::bytecode::{Comparison, Op as Bytecode};
use crate::code::prelude::Routine;
use crate::code::{Argument, Code, Detail, Items, Link, RECORDS, Replacement, Seen, Special};
use crate::ir::{IntOp, Kind, Memory, Reason, Value};

/// The arguments of a call, which are on the stack.
#[derive(Clone, Copy)]
pub struct Arguments<'a> {
    /// How many there are, counting a receiver and those with names.
    pub count: usize,
    /// The names of the last ones.
    pub names: &'a [Object],
}

impl Arguments<'_> {
    /// How far below the top of the stack this argument is.
    pub fn depth(self, index: usize) -> usize {
        self.count - 1 - index + usize::from(!self.names.is_empty())
    }
}

/// A call of a Python function, with its locals filled.
pub struct Invocation {
    pub function: Val,
    pub code: Rc<Code>,
    pub locals: Vec<Val>,
    /// The instance that an `__init__` is called for.
    pub instance: Option<Val>,
    pub link: Link,
    /// How many entries the caller pops first.
    pub popped: usize,
}

impl Builder<'_> {
    pub(super) fn call_operand(&mut self, count: usize, has_keywords: bool) -> Option<()> {
        let names = if has_keywords { self.peek(0).constant()?.tuple_items() } else { &[] };
        let (depth, class) = (self.operands - 1, self.class(self.operands - 1)?);
        let arguments = Arguments { count: count + usize::from(self.has_receiver()?), names };
        if class == types::builtin() || class == types::method_descriptor() {
            return self.call_builtin(class, arguments);
        } else if class.is_metatype() && self.class_operand(depth)?.has(pyo3::ffi::Py_TPFLAGS_IMMUTABLETYPE) {
            return self.class_operand(depth).and_then(|class| self.call_class(class, arguments));
        } else if operators::is_item_getter(class) && arguments.count == 1 && names.is_empty() {
            let args = [self.object_at(depth), self.object_at(0)];
            let item = self.is_trusted().then(|| self.attempt(helper!(operators::get_item, Object), &args))??;
            return self.give(self.operands, Val::Object(item, Known::ANYTHING));
        } else if self
            .peek(depth)
            .constant()
            .is_some_and(|it| Some(it) == types::object().lookup(name!(c"__setattr__")))
        {
            return (arguments.count == 3 && names.is_empty()).then(|| self.set_attribute_directly())?;
        }
        let given = self.arguments_of(arguments);
        self.call_python(class, given, names)
    }

    /// Calls the callable, which is of this class, if that leads to a function of Python.
    fn call_python(&mut self, class: Type, mut given: SmallVec<Val, 4>, names: &[Object]) -> Option<()> {
        let mut function = self.peek(self.operands - 1);
        if class.is_metatype() {
            return self.class_operand(self.operands - 1).and_then(|class| self.construct(class, &given, names));
        } else if class == types::method() {
            let method = self.object(function);
            given.insert(0, Val::Object(self.load_object(method, METHOD_SELF, Memory::NONE), Known::ANYTHING));
            let known = match function.constant().map(|method| method.read::<Object>(METHOD_FUNCTION)) {
                Some(constant) if constant.ty() == types::function() => {
                    Known { constant: Some(constant), ..Known::of(types::function()) }
                }
                None if !self.is_wary() => Known::ANYTHING,
                _ => return None,
            };
            function = Val::Object(self.load_object(method, METHOD_FUNCTION, Memory::NONE), known);
        } else if let Some(method) = class.python_method(name!(c"__call__")) {
            given.insert(0, function);
            let leaves = given.iter().map(|val| val.is_leaf());
            (!Code::of_function(method)?.bytecode.may_drop(leaves, names.len())).then_some(())?;
            return self.call_method(method, &given, names, Link::Call, self.operands);
        } else if let Some(routine) = Routine::calling(class) {
            let code = self.site().known_routine(routine).filter(|_| names.is_empty() && self.is_trusted())?;
            for (field, value) in library::CACHE_SETTINGS {
                let setting = self.int_field(function, field)?;
                self.guard_equals(setting.raw, value, Reason::Callee);
            }
            given.insert(0, function);
            let routine = self.constant(routine.function()?, true);
            return self.invoke(routine, &code, &given, &[], Link::Call, self.operands);
        } else if class != types::function() {
            return None;
        }
        let code = self.code_of(function, class)?;
        self.invoke(function, &code, &given, names, Link::Call, self.operands)
    }

    /// A call with `*` and `**` is an ordinary one, if it is known what they hold.
    pub(super) fn call_unpacked(&mut self) -> Option<()> {
        let keywords = self.peek_nullable(0);
        let (names, named) = match self.as_virtual(keywords).map(|object| (&object.kind, &object.fields)) {
            Some((Kind::Keywords(names), fields)) => (names.clone(), fields.clone()),
            _ => (keywords == Val::Null).then(Default::default)?,
        };
        let class = self.class(3).filter(|&class| Routine::calling(class).is_none())?;
        let sequence = self.class(1).filter(|class| class.is_list_or_tuple())?;
        let length = self.site().length.get().filter(|_| self.is_trusted());
        let mut given: SmallVec<Val, 4> =
            self.all_items(1, sequence, length.map(usize::from), false)?.into_iter().collect();
        given.extend(named);
        self.call_python(class, given, &names)
    }

    /// Merges the dict on top of the stack into the empty one under it, if both are virtual.
    pub(super) fn merge_keywords(&mut self) -> Option<()> {
        let (target, source) = (self.peek(1), self.peek(0));
        self.fields_of(target, &Kind::Keywords(SmallVec::new()))?;
        let copy = self.as_virtual(source).filter(|object| matches!(object.kind, Kind::Keywords(_)))?.clone();
        let copy = self.new_virtual(copy.kind, copy.class, &copy.fields);
        self.give(2, copy)
    }

    /// Whether the entry above the callable is a first argument, and not null.
    fn has_receiver(&mut self) -> Option<bool> {
        let depth = self.operands - 2;
        if let val @ Val::Number(number) = self.peek_nullable(depth)
            && !number.is_sure()
        {
            self.object(val);
        }
        let Val::Object(receiver, Known { nullable: true, .. }) = self.peek_nullable(depth) else {
            return Some(self.peek_nullable(depth) != Val::Null);
        };
        let is_null = self.same(receiver, self.common.unbound);
        let expects_null = self.observed(depth).is_none_or(|observed| observed.cases.is_empty());
        self.is_trusted().then(|| self.guard(is_null, expects_null, Reason::Callee))?;
        if !expects_null {
            self.peek(depth);
        }
        Some(!expects_null)
    }

    pub(super) fn arguments_of(&mut self, arguments: Arguments) -> SmallVec<Val, 4> {
        (0..arguments.count).map(|index| self.peek(arguments.depth(index))).collect()
    }

    /// Whether `function` has this code, with its globals and builtins.
    fn runs_code(&mut self, function: Value, code: &Code) -> Value {
        self.rely_on_code(code);
        let expected = [
            (FUNCTION_CODE, code.object.0, Memory::SLOW),
            (FUNCTION_GLOBALS, code.globals.dict, Memory::NONE),
            (FUNCTION_BUILTINS, code.builtins.dict, Memory::NONE),
        ];
        expected.into_iter().fold(self.flag(true), |all, (offset, object, memory)| {
            let field = self.load_word(function, offset, memory);
            let is_expected = self.is_object(field, object);
            self.and(all, is_expected)
        })
    }

    pub(super) fn guard_code(&mut self, function: Val, code: &Code) {
        let function = self.object(function);
        let runs = self.runs_code(function, code);
        self.guard(runs, true, Reason::Callee);
    }

    /// The code of a function that is the callable, or in it if that is of the class of methods.
    fn code_of(&mut self, function: Val, class: Type) -> Option<Rc<Code>> {
        if let Some(object) = self.as_virtual(function) {
            let Kind::Function(globals) = object.kind else { return None };
            let code = RECORDS
                .get(CodeObject(object.fields[0].constant()?))?
                .decoded()
                .filter(|code| code.globals.is(globals) && code.is_alive())?;
            self.rely_on_code(&code);
            return Some(code).filter(|code| !code.object.is_async());
        }
        if let Some(constant) = function.constant() {
            return self.constant_code(function, constant);
        }
        let object = self.object(function);
        self.expect(function, types::function())?;
        let (cases, has_others) = self
            .cases(self.operands - 1, |seen| seen.class.is(class) && !self.is_ruled_out(self.common.frame, seen.key));
        let (seen, code) = cases.iter().find_map(|seen| Some((seen, seen.code()?)))?;
        let runs = self.runs_code(object, &code);
        self.assume_case(self.common.frame, seen.key, runs, cases.len() == 1 && !has_others, Reason::Callee);
        Some(code)
    }

    fn constant_code(&mut self, function: Val, constant: Object) -> Option<Rc<Code>> {
        let code = Code::of_function(constant)?;
        self.guard_code(function, &code);
        Some(code)
    }

    /// Calls a function that a guarded class holds.
    pub(super) fn call_method(
        &mut self,
        function: Object,
        given: &[Val],
        names: &[Object],
        link: Link,
        popped: usize,
    ) -> Option<()> {
        let val = self.constant(function, false);
        let code = self.constant_code(val, function)?;
        self.invoke(val, &code, given, names, link, popped)
    }

    pub(super) fn call_special(&mut self, special: &Special) -> Option<()> {
        let bytecode = &Code::of_function(special.function)?.bytecode;
        if special.link.is_held_by_caller() && bytecode.may_drop(special.arguments.iter().map(|_| false), 0) {
            let leaves = special.arguments.iter().map(|&index| self.is_leaf(self.operands - 1 - index));
            (!bytecode.may_drop(leaves, 0)).then_some(())?;
        }
        let mut given: SmallVec<Val, 3> =
            special.arguments.iter().map(|&index| self.peek(self.operands - 1 - index)).collect();
        if let Some((descriptor, owner)) = special.descriptor {
            let [val, owner] = [descriptor, owner.0].map(|object| self.constant(object, false));
            given = [self.expect(val, descriptor.ty())?, given[0], owner].into();
        }
        let popped = if special.link.keeps_operands() { 0 } else { self.operands };
        self.call_method(special.function, &given, &[], special.link, popped)
    }

    /// Runs the routine of the prelude that stands in for a builtin, if this site has one.
    pub(super) fn call_replacement(&mut self, callable: &Seen, arguments: Arguments) -> Option<()> {
        let replacement = Replacement::of(callable, arguments.count, arguments.names)?;
        let code = self.site().known_routine(replacement.routine)?;
        let Argument::Given(iterable) = replacement.arguments[0] else { return None };
        let gives_pairs = self.gives_pairs(arguments.depth(iterable));
        // The interpreter has made the guesses, or the site would not have the routine.
        let gives = |items| items != Items::Pairs || gives_pairs;
        replacement.suits(|index| self.class(arguments.depth(index)), gives).then_some(())?;
        let argument = |argument: &Argument| match *argument {
            Argument::Given(index) => self.peek(arguments.depth(index)),
            Argument::Callable => self.peek(self.operands - 1),
            Argument::Fixed(object) => self.constant(object, true),
        };
        let given: SmallVec<Val, 4> = replacement.arguments.iter().map(argument).collect();
        let function = self.constant(replacement.routine.function()?, true);
        self.invoke(function, &code, &given, &[], Link::Call, self.operands)
    }

    /// Whether the operand at `depth` is a virtual iterator whose items are all tuples of two.
    fn gives_pairs(&mut self, depth: usize) -> bool {
        let val = self.peek(depth);
        self.as_virtual(val).is_some_and(|object| match object.kind {
            Kind::Generator { code, .. } => self.learnt.generators[code].bytecode.yields_pairs(),
            _ if object.class == types::zip() => {
                self.fields_of(object.fields[1], &Kind::Tuple).is_some_and(|all| all.len() == 2)
            }
            _ => object.class == types::enumerate(),
        })
    }

    /// Binds the arguments, of which the last have `names`, and calls or inlines the function.
    pub(super) fn invoke(
        &mut self,
        function: Val,
        code: &Rc<Code>,
        given: &[Val],
        names: &[Object],
        link: Link,
        popped: usize,
    ) -> Option<()> {
        // Whether what comes after `*` and `**` outlives the start of the call depends on what is called.
        if self.state.top().instruction().op == Bytecode::CallUnpacked {
            (!code.bytecode.may_drop(given.iter().map(|val| val.is_leaf()), names.len())).then_some(())?;
            // `__init__` gets a list's items as they were before `__new__` ran.
            (!link.keeps_operands() || self.is_class(1, types::tuple())).then_some(())?;
        }
        let object = code.object;
        let (positional, named) = given.split_at(given.len() - names.len());
        let (fitting, extra) = positional.split_at(positional.len().min(object.positional()));
        let parameters = &object.local_names()[..object.positional() + object.keyword_only()];
        let mut locals: Vec<Option<Val>> = fitting.iter().copied().map(Some).collect();
        locals.resize(parameters.len(), None);
        let (mut other_names, mut others) = (SmallVec::new(), Vec::new());
        for (&name, &val) in names.iter().zip(named) {
            match parameters
                .iter()
                .position(|&parameter| parameter == name)
                .filter(|&index| index >= object.positional_only())
            {
                Some(index) => locals[index].replace(val).is_none().then_some(())?,
                None => {
                    (object.has_star_keywords() && text::is_interned(name)).then(|| other_names.push(name))?;
                    others.push(val);
                }
            }
        }
        let default = |(index, val): (usize, Option<Val>)| match val {
            None if self.site().raised.get() > 0 && !self.is_trusted() => None,
            None if index < object.positional() => self.default(function, object.positional() - index),
            None => self.keyword_default(function, parameters[index]),
            val => val,
        };
        let mut locals: Vec<Val> = locals.into_iter().enumerate().map(default).collect::<Option<_>>()?;
        if object.has_star_args() {
            locals.push(self.new_tuple(extra));
        } else if !extra.is_empty() {
            return None;
        }
        if object.has_star_keywords() {
            locals.push(self.new_virtual(Kind::Keywords(other_names), types::dict(), &others));
        }
        let instance = given.first().copied().filter(|_| link == Link::Initialize);
        self.enter(Invocation { function, code: code.clone(), locals, instance, link, popped })
    }

    /// The default that is this far from the end.
    fn default(&mut self, function: Val, from_end: usize) -> Option<Val> {
        let defaults = match self.as_virtual(function) {
            Some(object) => self.bound(object.fields[2])?,
            None => {
                let function = self.object(function);
                self.fetch_as(super::heap::Location::field(function, FUNCTION_DEFAULTS, Memory::SLOW), None)
            }
        };
        if let Some(items) = self.items_of(defaults) {
            return items.get(items.len().checked_sub(from_end)?).copied();
        }
        let defaults = self.object(defaults);
        let (len, needed) = (self.size(defaults, Memory::NONE), self.int_constant(from_end as i128));
        let has_enough = self.compare_ints(Comparison::GreaterOrEqual, len, needed)?;
        self.guard(has_enough, true, Reason::Callee);
        let index = Int { raw: self.int_op(IntOp::Subtract, len.raw, needed.raw), range: Range::LENGTH };
        let slot = self.tuple_slot(defaults, index);
        Some(self.fetch_as(slot, None))
    }

    fn keyword_default(&mut self, function: Val, name: Object) -> Option<Val> {
        let (function, _) = function.reference()?;
        let defaults =
            self.fetch_as(super::heap::Location::field(function, FUNCTION_KEYWORD_DEFAULTS, Memory::SLOW), None);
        let args = [self.object(defaults), self.address(name.address())];
        let found =
            self.call(helper!(dict::find_object::<false>, Word).reading(Memory::TABLE_SHAPE | Memory::SLOW), &args);
        self.guard_within(
            Int { raw: found, range: Range::UNSIGNED },
            Range(dict::UNDECIDED as i128 + 1, i128::MAX),
            Reason::Callee,
        );
        Some(self.fetch_as(value_slot(args[0], found), None))
    }

    /// Which C function the callable of this class is.
    pub(super) fn builtin_of(&mut self, class: Type) -> Option<Seen> {
        let callable = self.peek(self.operands - 1);
        if let Some(constant) = callable.constant() {
            return Seen::of(constant);
        }
        let object = self.object(callable);
        let (cases, has_others) =
            self.cases(self.operands - 1, |seen| seen.class.is(class) && !self.is_ruled_out(object, seen.key));
        let seen = cases.first().filter(|seen| matches!(seen.detail, Detail::Builtin(..)))?;
        let definition =
            self.load_word(object, if class == types::builtin() { BUILTIN_DEF } else { DESCRIPTOR_DEF }, Memory::NONE);
        let is_same = self.equals(definition, seen.key as i64);
        self.assume_case(object, seen.key, is_same, cases.len() == 1 && !has_others, Reason::Callee);
        Some(seen.clone())
    }
}
