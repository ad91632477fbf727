//! The instructions that call something, and that may thereby call a function of Python.

use std::rc::Rc;

use backedge_runtime::frame::Slot;
use backedge_runtime::layout::{DICT_USED, METHOD_FUNCTION, METHOD_SELF};
use backedge_runtime::{
    Args, Frame, Object, Owned, Type, api, code, dict, library, name, numbers, ops, records, sequences, sums, types,
};
use smallvec::SmallVec;

use super::frames::generator_code;
use super::{Activation, Finished, Flow, call_any, call_any_unpacked, may_take_arguments, with_room};
use crate::bytecode::{Op, Operation, Pc};
use crate::code::prelude::Routine;
use crate::code::{Argument, Code, Items, Link, Replacement, Seen, Site, Special};
use crate::tiering::{Region, may_run};

pub(super) type Arguments = SmallVec<Object, 8>;

#[inline(always)]
pub(super) fn prepend(first: Object, rest: &[Object]) -> Arguments {
    let mut all = Arguments::from([first]);
    all.extend(rest);
    all
}

impl Activation<'_> {
    /// Calls `function` for the instruction at `pc`, after popping `popped` entries.
    pub(super) fn invoke(
        self,
        function: Object,
        code: &Rc<Code>,
        arguments: &[Object],
        keywords: Option<Object>,
        popped: impl FnOnce(),
    ) -> Finished {
        let frame = Frame::push_call(self.thread, function, arguments, keywords, || ());
        popped();
        frame.map_or(Finished::Raised, |frame| Activation { frame, code, ..self }.start())
    }

    /// The code of `function`, if backedge is to run this call of it.
    pub(super) fn callee(self, function: Object) -> Option<Rc<Code>> {
        (function.ty() == types::function() && self.has_room() && may_run(self.thread))
            .then(|| Code::of_function(function))?
            .filter(|code| Region::wants_calls(code))
    }

    pub(super) fn call_special(
        self,
        pc: Pc,
        operation: Operation,
        receiver: Object,
        operands: &[Option<Object>],
    ) -> Option<Flow> {
        let special = Special::of(operation, receiver.ty(), || Some(operands[1]?.ty()))?;
        let code = self.callee(special.function)?;
        let mut arguments: SmallVec<Object, 3> =
            special.arguments.iter().filter_map(|&index| operands[index]).collect();
        if let Some((descriptor, owner)) = special.descriptor {
            arguments = [descriptor, receiver, owner.0].into();
        }
        let leaves = arguments.iter().map(|argument| argument.ty().is_leaf());
        (!(special.link.is_held_by_caller() && code.bytecode.may_drop(leaves, 0))).then_some(())?;
        let popped = if special.link.keeps_operands() { 0 } else { operands.len() as u32 };
        Some(self.deliver(
            pc,
            special.link,
            self.invoke(special.function, &code, &arguments, None, || self.discard(popped)),
        ))
    }

    pub(super) fn call(self, pc: Pc, count: u32, has_keywords: bool) -> Option<Flow> {
        let (site, entries) = (self.code.site(pc), count + 2 + u32::from(has_keywords));
        with_room(entries, |operands| {
            self.gather(site, operands);
            let (callable, receivers) = (self.peek(entries - 1), usize::from(operands[1].is_some()));
            let arguments = Args::of(operands).skip(2 - receivers).take(count as usize + receivers);
            let (keywords, definition) = (has_keywords.then(|| self.peek(0)), code::Definition::of(callable));
            let is_plain = definition.is_some_and(|definition| definition.0 == site.plain_callee.get());
            if !is_plain
                && let Some(flow) =
                    self.call_python(pc, arguments, keywords).or_else(|| self.call_stand_in(pc, arguments, keywords))
            {
                return Some(flow);
            }
            if may_take_arguments(callable.ty()) {
                return self.hand_over(
                    pc,
                    if has_keywords { call_any::<true> } else { call_any::<false> },
                    operands,
                    count,
                );
            }
            if let Some(definition) = definition.filter(|_| !is_plain)
                && !(Replacement::may_exist(callable) || Special::BUILTINS.contains(&definition.name()))
            {
                site.plain_callee.set(definition.0);
            }
            let is_sum = || definition.is_some_and(|it| it.name() == "sum") && code::builtin(c"sum") == Some(callable);
            let sum = (!is_plain && arguments.len() == 1 && !has_keywords && is_sum())
                .then(|| sums::of(arguments[0]))
                .flatten();
            let helper = if has_keywords { ops::call_with_keywords } else { ops::call };
            let result = sum.unwrap_or_else(|| helper(Args::of(operands), count as usize));
            self.discard(entries);
            self.end_call(pc, result?)
        })
    }

    /// Runs the call at `pc`, if it is of a builtin that a special method or a routine of the prelude does the work of.
    fn call_stand_in(self, pc: Pc, arguments: &[Object], keywords: Option<Object>) -> Option<Flow> {
        let entries = self.code.bytecode[pc].op.operands();
        let (callable, pop) = (self.peek(entries - 1), || self.discard(entries));
        if let [receiver] = arguments[..]
            && !receiver.ty().is_permanent()
            && let Some(definition) = code::Definition::of(callable).filter(|_| keywords.is_none())
            && let Some((function, link)) = Special::of_builtin(definition.name(), receiver.ty())
            && code::origin(callable).is_some_and(|origin| origin == "builtins")
            && let Some(code) = self.callee(function)
        {
            return Some(self.deliver(pc, link, self.invoke(function, &code, arguments, None, pop)));
        }
        let names = keywords.map_or(&[][..], Object::tuple_items);
        let finished =
            Replacement::may_exist(callable).then(|| self.call_replacement(pc, callable, arguments, names, pop))??;
        Some(self.deliver(pc, Link::Call, finished))
    }

    /// Calls through a helper that takes over the operands, which are on the stack.
    fn hand_over(self, pc: Pc, helper: ops::Helper, operands: &[Option<Object>], count: u32) -> Option<Flow> {
        operands.iter().for_each(|_| _ = self.frame.pop().into_owned().map(Owned::leak));
        self.end_call(pc, helper(Args::of(operands), count as usize)?)
    }

    /// CPython answers signals after it has called a builtin, which itself does not after its own calls.
    pub(super) fn end_call(self, pc: Pc, result: Owned) -> Option<Flow> {
        let flow = self.push_result(pc, result);
        if self.code.is_hidden() { Some(flow) } else { self.thread.handle_pending().map(|()| flow) }
    }

    /// Runs the call at `pc`, if its callable leads to a function of Python that backedge is to run.
    fn call_python(self, pc: Pc, given: &[Object], keywords: Option<Object>) -> Option<Flow> {
        let (entries, is_unpacked) =
            (self.code.bytecode[pc].op.operands(), self.code.bytecode[pc].op == Op::CallUnpacked);
        let (callable, pop) = (self.peek(entries - 1), || self.discard(entries));
        if let Some(routine) = Routine::calling(callable.ty()) {
            let is_usual = library::CACHE_SETTINGS.iter().all(|&(field, value)| field.bits(callable) == value);
            (is_usual && keywords.is_none() && !is_unpacked && self.has_room()).then_some(())?;
            let code = self.code.site(pc).routine(routine, self.code, pc)?;
            let arguments = prepend(callable, given);
            return Some(self.deliver(pc, Link::Call, self.invoke(routine.function()?, &code, &arguments, None, pop)));
        }
        let (function, first, link) = if callable.ty() == types::method() {
            (callable.read(METHOD_FUNCTION), Some(callable.read(METHOD_SELF)), Link::Call)
        } else if let Some(method) = callable.ty().python_method(name!(c"__call__")) {
            (method, Some(callable), Link::Call)
        } else if let Some(class) = callable.as_type().filter(|class| !class.is_permanent()) {
            let constructor = || Some((class.constructor()?, Some(callable), Link::Construct));
            class.initializer().map(|initializer| (initializer, None, Link::Initialize)).or_else(constructor)?
        } else {
            (callable, None, Link::Call)
        };
        let code = self.callee(function)?;
        let instance = (link == Link::Initialize).then(|| records::new_instance(Type(callable)));
        let all = instance.as_deref().copied().or(first).map(|first| prepend(first, given));
        let arguments = all.as_deref().unwrap_or(given);
        let (leaves, named) =
            (arguments.iter().map(|argument| argument.ty().is_leaf()), keywords.map_or(0, Object::size));
        let is_held = is_unpacked && function != callable || first == Some(callable) && link == Link::Call;
        (!(is_held && code.bytecode.may_drop(leaves, named))).then_some(())?;
        if link == Link::Call {
            // Arguments that do not fit are left to the generic call, which frees them in CPython's order.
            let frame = api::quietly(Frame::push_call(self.thread, function, arguments, keywords, || ()))?;
            pop();
            return Some(self.deliver(pc, link, Activation { frame, code: &code, ..self }.start()));
        }
        let finished = self.invoke(function, &code, arguments, keywords, || {
            (!link.keeps_operands()).then(pop);
            instance.into_iter().for_each(|instance| self.frame.push(instance));
        });
        Some(self.deliver(pc, link, finished))
    }

    pub(super) fn call_unpacked(self, pc: Pc) -> Option<Flow> {
        /// Longer sequences are passed on as they are.
        const MAX_SPREAD: usize = 12;
        let (mut operands, length) = (self.operands::<4>(self.code.site(pc)), self.peek(1).size());
        if self.peek(1).ty() == types::list() {
            drop(self.frame.replace(self.frame.height() - 2, Owned::tuple(self.peek(1).list_items())?.into()));
            operands[2] = Some(self.peek(1));
        }
        self.code.site(pc).length.set((length <= MAX_SPREAD).then_some(length as u8));
        let spread = (length <= MAX_SPREAD).then(|| spread(self.peek(1), operands[3])).flatten();
        spread
            .and_then(|(given, names)| self.call_python(pc, &given, names.as_deref().copied()))
            .or_else(|| self.hand_over(pc, call_any_unpacked, &operands, 0))
    }

    pub(super) fn unpack(self, pc: Pc, before: u32, after: Option<u32>) -> Option<Flow> {
        let source = self.operands::<1>(self.code.site(pc))[0]?;
        if let Some(routine) =
            Routine::unpacking(source.ty(), before as usize).filter(|_| after.is_none() && self.has_room())
            && let Some((function, code)) = routine.function().zip(self.code.site(pc).routine(routine, self.code, pc))
        {
            let arguments = [source, numbers::small_int(before.into())];
            return Some(self.deliver(
                pc,
                Link::Again,
                self.invoke(function, &code, &arguments, None, || self.discard(1)),
            ));
        }
        self.frame.unpack(self.thread, *self.pop(), before as usize, after.map(|after| after as usize))?;
        (0..before.min(8)).for_each(|index| self.code.site(pc).record_operand(index as usize + 1, self.peek(index)));
        Some(Flow::At(pc + 1))
    }

    /// Runs the routine that stands in for a builtin, for the instruction at `pc`, if there is one.
    pub fn call_replacement(
        self,
        pc: Pc,
        callable: Object,
        given: &[Object],
        names: &[Object],
        pop: impl FnOnce(),
    ) -> Option<Finished> {
        // Most calls of `min` and `max` compare numbers, and have nothing to replace.
        given.iter().any(|argument| argument.ty().is_iterable() && argument.ty() != types::str()).then_some(())?;
        let replacement = Replacement::of(&Seen::of(callable)?, given.len(), names)?;
        let argument = |argument: &Argument| match *argument {
            Argument::Given(index) => given[index],
            Argument::Callable => callable,
            Argument::Fixed(object) => object,
        };
        let arguments: SmallVec<Object, 4> = replacement.arguments.iter().map(argument).collect();
        let gives = |items| match arguments[0].ty() {
            _ if items == Items::OrderedInPython => arguments[0]
                .list_items()
                .first()
                .is_some_and(|item| item.ty().python_method(name!(c"__lt__")).is_some()),
            class if class == types::zip() => arguments[0].read::<usize>(records::ZIP_WIDTH.offset) == 2,
            _ if let Some(code) = generator_code(arguments[0]) => code.bytecode.yields_pairs(),
            class => class == types::enumerate(),
        };
        (replacement.suits(|index| Some(given[index].ty()), gives) && self.has_room()).then_some(())?;
        // CPython's own calls from here may have had this generator's code consumed already.
        if let Some(consumed) = generator_code(arguments[0]) {
            self.code.site(pc).share_routine(replacement.routine, consumed.site(consumed.bytecode.body));
        }
        let code = self.code.site(pc).routine(replacement.routine, self.code, pc)?;
        Some(self.invoke(replacement.routine.function()?, &code, &arguments, None, pop))
    }

    pub(super) fn load_method(self, pc: Pc, op: Op) -> Option<Flow> {
        let entries = if matches!(op, Op::LoadSuperMethod { .. }) { 3 } else { 1 };
        let (mut operands, owner) = ([None; 3], self.peek(0));
        self.gather(self.code.site(pc), &mut operands[..entries as usize]);
        let binds = |method: &Object| method.ty().binds_as_method();
        let (method, unbound) = match op {
            Op::LoadMethod(name) => {
                let mut unbound = 0;
                (ops::load_method(owner, name, &mut unbound)?, unbound != 0)
            }
            Op::LoadSpecial(name) if let Some(method) = owner.ty().lookup(name).filter(binds) => (method.own(), true),
            Op::LoadSuperMethod { name, explicit } => {
                let class =
                    self.peek(1).as_type().filter(|_| self.peek(2) == types::super_().0 && !owner.ty().is_metatype());
                match class.and_then(|class| owner.ty().lookup_after(class, name)).filter(binds) {
                    Some(method) => (method.own(), true),
                    None => {
                        let signature = Operation::LoadSuperAttribute(name, explicit).signature();
                        ((signature.helper)(Args::of(&operands), signature.immediate)?, false)
                    }
                }
            }
            _ => return self.decline(pc),
        };
        if !unbound {
            Site::bump(&self.code.site(pc).taken);
        }
        let receiver = unbound.then(|| owner.own());
        self.discard(entries);
        let flow = self.push_result(pc, method);
        self.frame.push(Slot::from(receiver));
        Some(flow)
    }
}

/// The arguments in a tuple or list and in a dict, and the names of the last ones, if those are plain.
pub(super) fn spread(items: Object, keywords: Option<Object>) -> Option<(Arguments, Option<Owned>)> {
    let (mut given, mut names) = (Arguments::from(sequences::items(items)), None);
    if let Some(keywords) = keywords.filter(|keywords| keywords.read::<usize>(DICT_USED) > 0) {
        let keys = dict::has_only_text_keys(keywords).then(|| api::quietly(api::PyDict_Keys(keywords)))??;
        names = Some(api::quietly(Owned::tuple(keys.list_items()))?);
        given.extend(api::quietly(api::PyDict_Values(keywords))?.list_items());
    }
    Some((given, names))
}
