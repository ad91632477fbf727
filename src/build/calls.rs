//! Calls: what is called, and how the arguments of a Python function are bound.

use std::rc::Rc;

use backedge_runtime::code::CodeObject;
use backedge_runtime::layout::*;
use backedge_runtime::{Object, Type, dict, name, types};
use smallvec::SmallVec;

use super::Builder;
use super::tables::value_slot;
use super::value::{Int, Known, Range, Val};
use crate::bytecode::Comparison;
use crate::code::prelude::{Argument, Replacement};
use crate::code::{Code, Detail, Link, RECORDS, Seen, Special};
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
    pub link: Link,
    /// How many entries the caller pops first.
    pub popped: usize,
}

impl Builder<'_> {
    pub(super) fn call_operand(&mut self, count: usize, has_keywords: bool) -> Option<()> {
        let names = if has_keywords { self.peek(0).constant()?.tuple_items() } else { &[] };
        let (depth, class) = (self.operands - 1, self.class(self.operands - 1)?);
        let arguments = Arguments { count: count + usize::from(self.has_receiver()?), names };
        if class.is_metatype() {
            let class = self.class_operand(depth)?;
            return if class.is_permanent() {
                self.call_class(class, arguments)
            } else {
                self.construct(class, arguments)
            };
        } else if class == types::builtin() || class == types::method_descriptor() {
            return self.call_builtin(class, arguments);
        }
        let (mut function, mut given) = (self.peek(depth), self.arguments_of(arguments));
        if class == types::method() {
            let method = self.object(function);
            given.insert(0, Val::Object(self.load_object(method, METHOD_SELF, Memory::NONE), Known::ANYTHING));
            function = match function.constant() {
                Some(method) => {
                    let constant = Some(method.read::<Object>(METHOD_FUNCTION))
                        .filter(|function| function.ty() == types::function())?;
                    Val::Object(
                        self.load_object(self.common_object(function)?, METHOD_FUNCTION, Memory::NONE),
                        Known { constant: Some(constant), ..Known::of(types::function()) },
                    )
                }
                None if self.is_wary() => return None,
                None => Val::Object(self.load_object(method, METHOD_FUNCTION, Memory::NONE), Known::ANYTHING),
            };
        } else if let Some(method) = class.python_method(name!(c"__call__")) {
            given.insert(0, function);
            return self.call_method(method, &given, names, Link::Call, self.operands);
        } else if class != types::function() {
            return None;
        }
        let code = self.code_of(function, class)?;
        self.invoke(function, &code, &given, names, Link::Call, self.operands)
    }

    fn common_object(&self, val: Val) -> Option<Value> {
        val.reference().map(|(object, _)| object)
    }

    /// A call with `*` alone, of a tuple whose length is known, is an ordinary one.
    pub(super) fn call_unpacked(&mut self) -> Option<()> {
        (self.peek_nullable(0) == Val::Null
            && self.is_class(1, types::tuple())
            && self.class(3) == Some(types::function()))
        .then_some(())?;
        let (function, tuple) = (self.peek(3), self.peek(1));
        let given = self.items_of(tuple)?;
        let code = self.code_of(function, types::function())?;
        self.invoke(function, &code, &given, &[], Link::Call, self.operands)
    }

    /// Whether the entry above the callable is a first argument, and not null.
    fn has_receiver(&mut self) -> Option<bool> {
        let depth = self.operands - 2;
        let Val::Object(receiver, Known { nullable: true, .. }) = self.peek_nullable(depth) else {
            return Some(self.peek_nullable(depth) != Val::Null);
        };
        let is_null = self.same(receiver, self.common.unbound);
        let expects_null = self.observed(depth).is_none_or(|observed| observed.cases.is_empty());
        (self.site().distrust.get() == 0).then(|| self.guard(is_null, expects_null, Reason::Callee))?;
        if !expects_null {
            self.peek(depth);
        }
        Some(!expects_null)
    }

    pub(super) fn arguments_of(&mut self, arguments: Arguments) -> SmallVec<[Val; 4]> {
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
        let given: SmallVec<[Val; 3]> =
            special.arguments.iter().map(|&index| self.peek(self.operands - 1 - index)).collect();
        let popped = if matches!(special.link, Link::Operator | Link::Iterator) { 0 } else { self.operands };
        self.call_method(special.function, &given, &[], special.link, popped)
    }

    fn construct(&mut self, class: Type, arguments: Arguments) -> Option<()> {
        if class.is_exception() && arguments.names.is_empty() {
            let exception = self.new_exception(class, arguments.count)?;
            return self.give(self.operands, exception);
        }
        if let Some(fields) = class
            .tuple_fields()
            .filter(|&fields| fields == arguments.count && arguments.names.is_empty() && !class.has_finalizer())
        {
            return self.construct_named_tuple(class, fields);
        }
        let is_bare = arguments.count == 0 && class.inherits(types::object(), name!(c"__init__"));
        (class.is_simply_made() && !class.has_finalizer() && (is_bare || class.initializer().is_some()))
            .then_some(())?;
        let (class_object, mut given) = (self.peek(self.operands - 1), self.arguments_of(arguments));
        self.expect(class_object, class.0.ty())?;
        given.insert(0, self.new_virtual(Kind::Instance(SmallVec::new()), class, &[class_object]));
        match class.initializer() {
            Some(initializer) => {
                self.call_method(initializer, &given, arguments.names, Link::Initialize, self.operands)
            }
            None => self.give(self.operands, given[0]),
        }
    }

    fn construct_named_tuple(&mut self, class: Type, count: usize) -> Option<()> {
        let mut fields = self.peek_all(count);
        let (class_object, constructor) = (self.peek(self.operands - 1), class.constructor()?);
        self.expect(class_object, class.0.ty())?;
        let function = self.constant(constructor, false);
        self.constant_code(function, constructor)?;
        fields.insert(0, class_object);
        let tuple = self.new_virtual(Kind::NamedTuple, class, &fields);
        self.give(self.operands, tuple)
    }

    /// Runs the routine of the prelude that stands in for a builtin, if this site has one.
    pub(super) fn call_replacement(&mut self, callable: &Seen, arguments: Arguments) -> Option<()> {
        let replacement = Replacement::of(callable, arguments.count, arguments.names)?;
        let code = self.site().known_routine(replacement.routine)?;
        let Argument::Given(iterable) = replacement.arguments[0] else { return None };
        self.class(arguments.depth(iterable)).filter(|&class| replacement.suits(class))?;
        let argument = |argument: &Argument| match *argument {
            Argument::Given(index) => self.peek(arguments.depth(index)),
            Argument::Callable => self.peek(self.operands - 1),
            Argument::Fixed(object) => self.constant(object, true),
        };
        let given: SmallVec<[Val; 4]> = replacement.arguments.iter().map(argument).collect();
        let function = self.constant(replacement.routine.function()?, true);
        self.invoke(function, &code, &given, &[], Link::Call, self.operands)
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
        let object = code.object;
        (!object.has_star_keywords()).then_some(())?;
        let (positional, named) = given.split_at(given.len() - names.len());
        let (fitting, extra) = positional.split_at(positional.len().min(object.positional()));
        let parameters = &object.local_names()[..object.positional() + object.keyword_only()];
        let mut locals: Vec<Option<Val>> = fitting.iter().copied().map(Some).collect();
        locals.resize(parameters.len(), None);
        for (name, &val) in names.iter().zip(named) {
            let index = parameters
                .iter()
                .position(|parameter| parameter == name)
                .filter(|&index| index >= object.positional_only())?;
            locals[index].replace(val).is_none().then_some(())?;
        }
        let default = |(index, val): (usize, Option<Val>)| match val {
            None if self.site().raised.get() > 0 && self.site().distrust.get() > 0 => None,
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
        self.enter(Invocation { function, code: code.clone(), locals, link, popped })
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
        let function = self.common_object(function)?;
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
