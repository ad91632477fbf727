//! Calls of Python functions, from the interpreter and from native code, and their results.

use std::rc::Rc;

use backedge_runtime::frame::Slot;
use backedge_runtime::layout::{DICT_USED, GENERATOR_DELEGATING, GENERATOR_SUSPENDED, METHOD_FUNCTION, METHOD_SELF};
use backedge_runtime::{
    Args, Frame, Generator, Object, Owned, Raises, Thread, Type, api, code, dict, monitoring, name, numbers, ops,
    records, sequences, sums, types,
};
use smallvec::SmallVec;

use super::{Activation, Flow, Operands, Outcome, call_any, call_any_unpacked, may_take_arguments, set_up};
use crate::bytecode::{ITERATOR_SLOTS, Op, Operation, Pc};
use crate::code::prelude::{Argument, Replacement, Routine};
use crate::code::{Code, Link, Seen, Site, Special, remaining_methods};
use crate::tiering::{Region, may_run};

pub(super) type Arguments = SmallVec<Object, 8>;

/// What a callee gave back.
pub enum Finished {
    /// A function returned this, or an iterator produced it.
    Value(Owned),
    /// An iterator ended; a generator did so by returning this.
    Ended(Option<Owned>),
    Raised,
}

impl From<Raises> for Finished {
    #[inline(always)]
    fn from(result: Raises) -> Self {
        result.map_or(Self::Raised, Self::Value)
    }
}

impl Finished {
    #[inline(always)]
    pub fn value(self) -> Raises {
        if let Self::Value(value) = self { Some(value) } else { None }
    }
}

/// Whether backedge may run one more frame on this thread. If not, CPython runs it, and raises any
/// RecursionError.
#[inline(always)]
pub(super) fn has_room(thread: Thread) -> bool {
    thread.recursion_left() > 0 && thread.has_c_stack() && !backedge_runtime::hooks::has_other_evaluator()
}

/// Takes down an unlinked frame that has returned a value, or has yielded it and is perhaps delegating.
#[inline(always)]
pub(super) fn conclude(thread: Thread, frame: Frame, value: Owned, yielded: Option<bool>) -> Finished {
    let generator = frame.generator();
    match generator.zip(yielded) {
        Some((generator, delegating)) => generator.suspend(thread, delegating),
        None => frame.discard(thread),
    }
    if generator.is_some() && yielded.is_none() { Finished::Ended(Some(value)) } else { Finished::Value(value) }
}

/// The code of `object`, if that is a generator which can be resumed.
pub(super) fn generator_code(object: Object) -> Option<Rc<Code>> {
    (object.ty() == types::generator() && Generator(object).can_resume())
        .then(|| Code::of_frame(Generator(object).frame()))?
}

/// Sends `value` to a generator that can be resumed.
#[inline(always)]
pub(super) fn resume(thread: Thread, generator: Generator, code: &Rc<Code>, value: Owned) -> Finished {
    let callee = Activation { thread, frame: generator.frame(), code };
    let pc = code.bytecode.pc_at(callee.frame.unit());
    code.site(pc).height.set(Some(callee.frame.height() as u32));
    let is_ready = ITERATOR_SLOTS == 1 || callee.frame.make_iterators_real().is_some();
    callee.frame.push(value);
    generator.enter(thread);
    let (depth, deepest) = code.nesting.get();
    code.nesting.set((depth + 1, deepest.max(depth + 1)));
    let finished = callee.finish(if is_ready { Region::at_start(callee, pc) } else { Flow::Raising(pc) });
    code.nesting.update(|(depth, deepest)| (depth - 1, deepest));
    finished
}

impl Activation<'_> {
    pub(super) fn has_room(self) -> bool {
        has_room(self.thread)
    }

    /// Runs a new frame to its end.
    #[inline(always)]
    pub(super) fn start(self) -> Finished {
        if !self.code.is_hidden() {
            self.frame.link(self.thread);
        }
        if self.code.is_hidden() || self.code.object.is_generator() {
            return self.finish(Flow::At(0));
        }
        let body = self.code.bytecode.body;
        self.finish(if self.prepare().is_some() { Region::at_start(self, body) } else { Flow::Raising(body - 1) })
    }

    /// Does what comes before the body of a function, and says whether other code may have run meanwhile.
    pub(super) fn prepare(self) -> Option<bool> {
        let body = self.code.bytecode.body;
        let ready = (0..body - 1).try_for_each(|pc| set_up(self.frame, self.code.bytecode[pc].op));
        self.frame.set_unit(self.code.bytecode[body - 1].unit);
        ready?;
        if self.thread.has_requests() { self.thread.handle_pending().map(|()| true) } else { Some(false) }
    }

    /// Runs a frame that backedge pushed or resumed from `flow` to its end, and takes it down.
    pub fn finish(self, flow: Flow) -> Finished {
        let Self { thread, frame, code } = self;
        let outcome = if let Flow::Done(outcome) = flow { outcome } else { self.run(flow, None) };
        let generator = frame.generator();
        match outcome {
            Outcome::Return(value) => {
                self.unlink();
                conclude(thread, frame, value, None)
            }
            Outcome::Yield { value, delegating } => {
                self.unlink();
                conclude(thread, frame, value, Some(delegating))
            }
            Outcome::Raise { traced } => self.fail(traced),
            Outcome::Leave => {
                assert!(!code.is_hidden(), "the prelude uses only what the interpreter runs");
                self.unlink();
                match (frame.finish_in_cpython(thread), generator.map(Generator::state)) {
                    (result, None | Some(GENERATOR_SUSPENDED | GENERATOR_DELEGATING)) | (result @ None, _) => {
                        result.into()
                    }
                    (returned, _) => Finished::Ended(returned),
                }
            }
        }
    }

    #[inline(always)]
    fn unlink(self) {
        if !self.code.is_hidden() {
            self.frame.unlink(self.thread);
        }
    }

    #[cold]
    fn fail(self, traced: bool) -> Finished {
        let mut finished = Finished::Raised;
        if let Some((routine, _)) = self.code.routine {
            let raised = |class| api::PyErr_ExceptionMatches(class) != 0;
            if let Some(iterator) = self.frame.slot(0).object().filter(|_| !routine.cleared_at_end.is_empty()) {
                let has_ended =
                    raised(api::PyExc_StopIteration) || routine.ends_on_index_error && raised(api::PyExc_IndexError);
                // What clears its field for any exception also lets it through.
                if has_ended && !routine.is_cleared_by_errors {
                    api::PyErr_Clear();
                    finished = Finished::Ended(None);
                }
                if has_ended || routine.is_cleared_by_errors {
                    routine.cleared_at_end.iter().for_each(|field| field.set(iterator, None));
                }
            }
        } else if !traced {
            Frame::add_traceback();
        }
        self.frame.truncate(self.code.object.locals());
        if !self.code.is_hidden() && !may_run(self.thread) {
            monitoring::report_unwinding(self.frame);
        }
        self.unlink();
        self.frame.discard(self.thread);
        finished
    }

    /// Completes the instruction at `pc`, whose callee has finished.
    pub fn deliver(self, pc: Pc, link: Link, finished: Finished) -> Flow {
        let op = self.code.bytecode[pc].op;
        let complete = |finished: Finished| {
            if let (Link::Descriptor, Op::Operation(Operation::LoadAttribute(name)), Finished::Raised) =
                (link, op, &finished)
            {
                ops::name_missing_attribute(self.peek(0), name);
            }
            let result = finished.value()?;
            let result = match (link, op) {
                (Link::Statement, _) => return Some(Flow::At(pc + 1)),
                (Link::Initialize, _) => return ops::check_initialized(*result).map(|_| Flow::At(pc + 1)),
                (Link::Length, Op::Operation(Operation::ToBool)) => {
                    api::truth(api::PyObject_IsTrue(*ops::check_length(*result)?))?
                }
                (Link::Length, _) => ops::check_length(*result)?,
                (Link::Call, Op::Call { .. }) if self.code.site(pc).has_routines() => return self.end_call(pc, result),
                (Link::Truth, _) => ops::check_truth(result)?,
                (Link::Again, _) => {
                    self.frame.push(result);
                    return Some(Flow::At(pc));
                }
                (Link::Construct, _) => {
                    let entries = op.operands();
                    ops::initialize(*result, Type(self.peek(entries - 1)), || self.packed_arguments(op))?;
                    self.discard(entries);
                    result
                }
                (Link::Descriptor, _) => {
                    self.discard(1);
                    result
                }
                (Link::Iterator, _) => ops::check_iterator(*self.pop(), result)?,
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

    /// Calls `function` for the instruction at `pc`, after popping `popped` entries.
    pub(super) fn invoke(
        self,
        function: Object,
        code: &Rc<Code>,
        arguments: &[Object],
        keywords: Option<Object>,
        popped: impl FnOnce(),
    ) -> Finished {
        let frame = Frame::push_call(self.thread, function, arguments, keywords);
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
        let entries = count + 2 + u32::from(has_keywords);
        let mut operands = Operands::new();
        self.gather(pc, entries, &mut operands);
        let keywords = has_keywords.then(|| self.peek(0));
        let (callable, pop) = (self.peek(entries - 1), || self.discard(entries));
        let arguments: Arguments = operands[1..count as usize + 2].iter().flatten().copied().collect();
        if let Some(flow) = self.call_python(pc, &arguments, keywords) {
            return Some(flow);
        }
        if let [receiver] = arguments[..]
            && !receiver.ty().is_permanent()
            && let Some(definition) = code::Definition::of(callable).filter(|_| keywords.is_none())
            && let Some((function, link)) = Special::of_builtin(definition.name(), receiver.ty())
            && code::origin(callable).is_some_and(|origin| origin == "builtins")
            && let Some(code) = self.callee(function)
        {
            return Some(self.deliver(pc, link, self.invoke(function, &code, &arguments, None, pop)));
        }
        if Replacement::may_exist(callable)
            && let Some(finished) =
                self.call_replacement(pc, callable, &arguments, keywords.map_or(&[], Object::tuple_items), pop)
        {
            return Some(self.deliver(pc, Link::Call, finished));
        }
        let is_sum = || {
            code::Definition::of(callable).is_some_and(|it| it.name() == "sum")
                && code::builtin(c"sum") == Some(callable)
        };
        if may_take_arguments(callable.ty()) {
            return self.hand_over(
                pc,
                if has_keywords { call_any::<true> } else { call_any::<false> },
                &operands,
                count,
            );
        }
        let helper = if has_keywords { ops::call_with_keywords } else { ops::call };
        let sum = (arguments.len() == 1 && !has_keywords && is_sum()).then(|| sums::of(arguments[0])).flatten();
        let result = sum.unwrap_or_else(|| helper(Args::of(&operands), count as usize));
        pop();
        self.end_call(pc, result?)
    }

    /// Calls through a helper that takes over the operands, which are on the stack.
    fn hand_over(self, pc: Pc, helper: ops::Helper, operands: &Operands, count: u32) -> Option<Flow> {
        operands.iter().for_each(|_| _ = self.frame.pop().into_owned().map(Owned::leak));
        self.end_call(pc, helper(Args::of(operands), count as usize)?)
    }

    /// CPython answers signals after it has called a builtin, which itself does not after its own calls.
    fn end_call(self, pc: Pc, result: Owned) -> Option<Flow> {
        let flow = self.push_result(pc, result);
        if self.code.is_hidden() { Some(flow) } else { self.thread.handle_pending().map(|()| flow) }
    }

    /// Runs the call at `pc`, if its callable leads to a function of Python that backedge is to run.
    fn call_python(self, pc: Pc, given: &[Object], keywords: Option<Object>) -> Option<Flow> {
        let (entries, is_unpacked) =
            (self.code.bytecode[pc].op.operands(), self.code.bytecode[pc].op == Op::CallUnpacked);
        let (callable, pop) = (self.peek(entries - 1), || self.discard(entries));
        if let Some(routine) = Routine::calling(callable.ty()) {
            let is_usual = records::CACHE_SETTINGS.iter().all(|&(field, value)| field.bits(callable) == value);
            (is_usual && keywords.is_none() && !is_unpacked && self.has_room()).then_some(())?;
            let code = self.code.site(pc).routine(routine, self.code, pc)?;
            let arguments: Arguments = [&callable].into_iter().chain(given).copied().collect();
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
        let arguments: Arguments = instance.as_deref().copied().or(first).iter().chain(given).copied().collect();
        let (leaves, named) =
            (arguments.iter().map(|argument| argument.ty().is_leaf()), keywords.map_or(0, Object::size));
        let may_be_held = is_unpacked || first == Some(callable) && link == Link::Call;
        (!(may_be_held && code.bytecode.may_drop(leaves, named))).then_some(())?;
        let finished = self.invoke(function, &code, &arguments, keywords, || {
            (!link.keeps_operands()).then(pop);
            instance.into_iter().for_each(|instance| self.frame.push(instance));
        });
        Some(self.deliver(pc, link, finished))
    }

    /// The arguments of a call, which are on the stack, as a tuple and a dict.
    fn packed_arguments(self, op: Op) -> Option<(Owned, Option<Owned>)> {
        let Op::Call { keywords, .. } = op else {
            return Some((Owned::tuple(sequences::items(self.peek(1)))?, self.frame.peek(0).object().map(Object::own)));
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

    pub(super) fn call_unpacked(self, pc: Pc) -> Option<Flow> {
        /// Longer sequences are passed on as they are.
        const MAX_SPREAD: usize = 12;
        let (operands, length) = (self.operands(pc, 4), self.peek(1).size());
        self.code.site(pc).length.set((length <= MAX_SPREAD).then_some(length as u8));
        let spread = (length <= MAX_SPREAD).then(|| spread(self.peek(1), operands[3])).flatten();
        spread
            .and_then(|(given, names)| self.call_python(pc, &given, names.as_deref().copied()))
            .or_else(|| self.hand_over(pc, call_any_unpacked, &operands, 0))
    }

    pub(super) fn unpack(self, pc: Pc, before: u32, after: Option<u32>) -> Option<Flow> {
        let source = self.operands(pc, 1)[0]?;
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
        let gives_pairs = || match arguments[0].ty() {
            class if class == types::zip() => arguments[0].read::<usize>(records::ZIP_WIDTH.offset) == 2,
            _ if let Some(code) = generator_code(arguments[0]) => code.bytecode.yields_pairs(),
            class => class == types::enumerate(),
        };
        (replacement.suits(|index| Some(given[index].ty()), gives_pairs) && self.has_room()).then_some(())?;
        // CPython's own calls from here may have had this generator's code consumed already.
        if let Some(consumed) = generator_code(arguments[0]) {
            self.code.site(pc).share_routine(replacement.routine, consumed.site(consumed.bytecode.body));
        }
        let code = self.code.site(pc).routine(replacement.routine, self.code, pc)?;
        Some(self.invoke(replacement.routine.function()?, &code, &arguments, None, pop))
    }

    pub(super) fn load_method(self, pc: Pc, op: Op) -> Option<Flow> {
        let entries = if matches!(op, Op::LoadSuperMethod { .. }) { 3 } else { 1 };
        let (operands, owner) = (self.operands(pc, entries), self.peek(0));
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
            return ops::unsupported_operands(
                &format!("{}{}", op.symbol(), if in_place { "=" } else { "" }),
                left,
                right,
            );
        }
        Operation::Compare(op, to_bool) => {
            if declined {
                result = ops::compare_reflected(left, right, op as i32)?;
            }
            if to_bool {
                result = api::truth(api::PyObject_IsTrue(*result))?;
            }
        }
        _ => {}
    }
    Some(result)
}
