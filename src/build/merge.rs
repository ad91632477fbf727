//! Where paths meet: which of them do, in what order, and how their states become one.

use std::rc::Rc;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::join::{is_same, join};
use super::state::{At, Slot, State};
use super::value::{Boxed, Known, Number, Val};
use super::{Builder, Path};
use crate::bytecode::{Loop, Op as Bytecode, Operation, Pc};
use crate::code::{Code, Observed};
use crate::ir::{Block, Kind, Op, Reason, Value};
use backedge_runtime::types;

/// A first iteration that takes more operations than this is not worth a copy.
const MAX_PEELED: usize = 700;

/// Paths meet where their keys are equal, and the least key is built first.
#[derive(Clone, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Key {
    /// Where each frame is. A peeled iteration comes just before its loop.
    positions: SmallVec<(Pc, bool, Pc), 3>,
    /// What must not be lost in a merge: the code of each frame, and the kinds of virtual iterators.
    shape: SmallVec<usize, 8>,
}

/// A merge that has been built.
pub struct Merged {
    template: State,
    /// Its block, if that can take further arrivals.
    block: Option<Block>,
}

impl Builder<'_> {
    fn key(&self) -> Key {
        let mut key = Key::default();
        for frame in &self.state.frames {
            key.positions.push((frame.peeling.unwrap_or(frame.pc), frame.peeling.is_none(), frame.pc));
            let is_virtual_generator = frame.is_generator && matches!(frame.owner, Val::Virtual(_));
            key.shape.extend([
                Rc::as_ptr(&frame.code).addr() + usize::from(is_virtual_generator),
                frame.link as usize,
                frame.slots.len(),
            ]);
            for (index, slot) in frame.slots.iter().enumerate() {
                if let Slot::Dirty(val @ Val::Virtual(_)) = *slot
                    && (index >= frame.locals() || frame.instruction().may_read(index))
                {
                    self.state.contains(val, &mut |part| {
                        match self.as_virtual(part) {
                            Some(object) if let Kind::Generator { code, unit, .. } = object.kind => {
                                key.shape.extend([index, code, unit as usize])
                            }
                            Some(object) if object.class.iterates_itself() => key.shape.extend(
                                [index, object.class.0.address().0].into_iter().chain(self.result_sharer(part)),
                            ),
                            _ => {}
                        }
                        false
                    });
                }
            }
        }
        // Paths that know which way the next branch goes stay apart until it has.
        let top = self.state.top();
        if let Bytecode::Branch { .. } | Bytecode::Operation(Operation::ToBool) = top.instruction().op
            && let Some(Slot::Dirty(Val::Bool(flag))) = top.slots.last()
        {
            key.shape.extend(self.known_flag(*flag).map(usize::from));
        }
        key
    }

    fn loop_here(&self) -> Option<&Loop> {
        self.state.top().code.bytecode.loop_at(self.state.top().pc)
    }

    /// Starts or ends the peeled iteration of the innermost frame, which has just moved.
    pub(super) fn update_peeling(&mut self) {
        let top = self.state.top();
        let (code, pc) = (top.code.clone(), top.pc);
        let came_round =
            Rc::ptr_eq(&self.current.0, &code) && code.bytecode[self.current.1].op == Bytecode::BackEdge(pc);
        if let Some(header) = top.peeling {
            if came_round && self.out.graph.insts.len() > self.peeled_from + MAX_PEELED {
                self.give_up_peeling();
            }
            if came_round || !code.bytecode.loop_at(header).is_some_and(|peeled| peeled.contains(pc)) {
                self.state.top_mut().peeling = None;
            }
        }
        let Some(entered) = code.bytecode.loop_at(pc).filter(|_| !came_round) else { return };
        if !code.is_hidden() && !self.out.loops.iter().any(|(known, header)| Rc::ptr_eq(known, &code) && *header == pc)
        {
            self.out.loops.push((code.clone(), pc));
        }
        self.unbox_carried_numbers(&code, entered);
        // The loop of a generator or an adapter is one with the loop that consumes it.
        let is_step = self.state.frames.iter().any(|frame| frame.link == crate::code::Link::Step);
        if !is_step {
            self.give_up_peeling();
            if entered.is_innermost && !entered.yields && !code.site(pc).is_not_peeled.get() {
                self.state.top_mut().peeling = Some(pc);
                self.peeled_from = self.out.graph.insts.len();
            }
        }
    }

    /// Unboxes the numbers that a loop carries round, so that every path through it has them so.
    fn unbox_carried_numbers(&mut self, code: &Rc<Code>, entered: &Loop) {
        self.current = (code.clone(), entered.header);
        for &local in entered.stored.iter().filter(|&&local| code.bytecode[entered.header].may_read(local as usize)) {
            let loads = (entered.header..=entered.latch).filter(|&pc| code.bytecode[pc].op == Bytecode::Load(local));
            let seen: Vec<Observed> =
                loads.filter_map(|pc| code.site(pc).result().map(|observed| observed.clone())).collect();
            let class = seen
                .first()
                .and_then(Observed::only_type)
                .filter(|&class| class == types::int() || class == types::float());
            let Some(class) =
                class.filter(|_| seen.iter().all(|observed| observed.only_type() == class) && self.is_trusted())
            else {
                continue;
            };
            let mut observed = seen[0].clone();
            observed.ints =
                seen.iter().filter_map(|observed| observed.ints).reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)));
            // What a loop carries round tends to grow, and one wider unboxing costs nothing.
            observed.ints =
                observed.ints.map(|(low, high)| (low, if high < 1 << 12 { high } else { high.max(i64::MAX.into()) }));
            // Before its first iteration the variable may be of another type, which is then known.
            if let val @ Val::Object(_, Known { constant: None, .. }) = self.read(self.local(local), true)
                && let Some(val) = self.expect(val, class)
            {
                self.unbox(val, &observed);
            }
        }
    }

    /// Notes that the loops whose first iteration this is gain too little from a copy.
    pub(super) fn give_up_peeling(&mut self) {
        for frame in &mut self.state.frames {
            if let Some(header) = frame.peeling.take() {
                frame.code.site(header).is_not_peeled.set(true);
                self.must_restart = true;
            }
        }
    }

    /// Ends the path at a place that others may reach.
    pub(super) fn arrive(&mut self) {
        if self.ended {
            return;
        }
        self.forget_dead_boxes();
        if self.learnt.compares_identity {
            self.box_shared_numbers();
        }
        let key = self.key();
        match self.merged.remove(&key) {
            Some(merged) => {
                self.arrive_late(&key, &merged);
                self.merged.insert(key, merged);
            }
            None => self
                .waiting
                .entry(key)
                .or_default()
                .push(Path { block: self.block, state: std::mem::take(&mut self.state) }),
        }
        self.end();
    }

    fn box_shared_numbers(&mut self) {
        let live =
            self.state.virtuals.iter().enumerate().filter(|&(id, _)| self.state.holds(|val| val == Val::Virtual(id)));
        let vals = self.state.roots().chain(live.flat_map(|(_, object)| object.fields.iter().copied()));
        let numbers: Vec<Number> =
            vals.filter_map(|val| if let Val::Number(number) = val { Some(number) } else { None }).collect();
        for (index, &number) in numbers.iter().enumerate() {
            if number.is_sure() && numbers[..index].iter().any(|earlier| earlier.id == number.id) {
                self.object(Val::Number(number));
            }
        }
    }

    fn arrive_late(&mut self, key: &Key, merged: &Merged) {
        // Every cycle has a late arrival.
        self.state.snapshot = None;
        self.checked(Op::Poll, &[self.common.thread], Reason::Interrupted);
        let template = self.learnt.templates.get(key).filter(|_| self.must_restart).unwrap_or(&merged.template).clone();
        let mut wider = join(&template, &self.state, true);
        while self.conform(&wider) {
            wider = join(&wider, &self.state, true);
        }
        match merged.block {
            Some(block) if is_same(&wider, &merged.template) => {
                let args = self.arguments(&wider);
                self.emit(Op::Jump(block), &args);
            }
            _ => {
                self.learnt.templates.insert(key.clone(), wider);
                self.must_restart = true;
            }
        }
    }

    pub(super) fn merge(&mut self, key: Key, mut arrivals: Vec<Path>) {
        let learnt = self.learnt.templates.get(&key).cloned();
        self.switch_to(arrivals.pop().expect("somebody is waiting"));
        let is_open = learnt.is_some() || self.loop_here().is_some() && self.state.top().peeling.is_none();
        let mut template = self.state.clone();
        if arrivals.is_empty() && !is_open {
            self.merged.insert(key, Merged { template, block: None });
            return;
        }
        arrivals.push(Path { block: self.block, state: std::mem::take(&mut self.state) });
        let (mut changed, mut is_first) = (true, true);
        while std::mem::take(&mut changed) {
            // The template starts as the last arrival. It is joined with itself only if it has to be.
            let others = &arrivals[..arrivals.len()
                - usize::from(std::mem::take(&mut is_first) && (arrivals.len() > 1 || learnt.is_some()))];
            template = others.iter().fold(template, |template, arrival| join(&template, &arrival.state, false));
            if let Some(learnt) = &learnt {
                template = join(learnt, &template, false);
            }
            self.on_each(&mut arrivals, |builder| changed |= builder.conform(&template));
        }
        let mut columns: Vec<Vec<Value>> = Vec::new();
        self.on_each(&mut arrivals, |builder| columns.push(builder.arguments(&template)));

        let graph = &mut self.out.graph;
        let block = graph.add_block(arrivals.iter().all(|arrival| graph.blocks[arrival.block].is_cold));
        let varies: Vec<bool> = (0..columns[0].len())
            .map(|index| is_open || columns.iter().any(|args| args[index] != columns[0][index]))
            .collect();
        let values: Vec<Value> = columns[0]
            .iter()
            .zip(&varies)
            .map(|(&first, &varies)| if varies { graph.add_param(block, graph.rep(first)) } else { first })
            .collect();
        for (arrival, args) in arrivals.iter().zip(&columns) {
            let args: Vec<Value> =
                args.iter().zip(&varies).filter_map(|(&arg, &varies)| varies.then_some(arg)).collect();
            graph.append(arrival.block, Op::Jump(block), &args);
        }
        self.switch_to(Path { block, state: template.clone() });
        self.instantiate(values);
        self.merged.insert(key, Merged { template, block: is_open.then_some(block) });
        if is_open && self.goes_round_often() {
            self.checked(Op::Header, &[], Reason::Interrupted);
            self.state.snapshot = None;
        }
    }

    /// Whether this is the header of an innermost loop that has had many iterations in each run.
    fn goes_round_often(&self) -> bool {
        const LEAST: u32 = 16;
        let top = self.state.top();
        self.loop_here().is_some_and(|found| found.is_innermost && !found.yields)
            && top.site().count.get() >= LEAST * top.code.earlier_runs(top.pc)
    }

    fn on_each(&mut self, paths: &mut [Path], mut action: impl FnMut(&mut Self)) {
        for path in paths {
            self.block = path.block;
            std::mem::swap(&mut self.state, &mut path.state);
            action(self);
            std::mem::swap(&mut self.state, &mut path.state);
            path.block = self.block;
        }
    }

    /// Visits each value of the template with the current state's value in the same place.
    fn walk(&mut self, template: &State, visit: &mut impl FnMut(&mut Self, Val, Val)) {
        let mut pending: Vec<(Val, Val)> =
            template.frames.iter().zip(&self.state.frames).map(|(wanted, frame)| (wanted.owner, frame.owner)).collect();
        pending.extend(template.places().filter_map(|at| template.slot(at).val().zip(self.state.slot(at).val())));
        let mut fields = vec![None; template.virtuals.len()];
        let mut next = 0;
        while let Some(&(wanted, val)) = pending.get(next) {
            next += 1;
            match (wanted, self.current_form(val)) {
                (Val::Virtual(wanted), Val::Virtual(id)) => {
                    if fields[wanted].replace(id).is_none() {
                        pending.extend(
                            template.virtuals[wanted]
                                .fields
                                .iter()
                                .copied()
                                .zip(self.state.virtuals[id].fields.iter().copied()),
                        );
                    }
                }
                (_, val) => visit(self, wanted, val),
            }
        }
    }

    /// Makes real what the template has no virtual object for. Returns whether there was any.
    fn conform(&mut self, template: &State) -> bool {
        let mut changed = false;
        self.walk(template, &mut |builder, _, val| {
            if let Val::Virtual(_) = val {
                builder.object(val);
                changed = true;
            }
        });
        changed
    }

    /// Brings memory into the template's form, and lists the values that `instantiate` takes.
    fn arguments(&mut self, template: &State) -> Vec<Value> {
        (0..template.frames.len()).for_each(|frame| self.take_stack(frame, template.frames[frame].kept));
        let dirty: Vec<At> = template.places().filter(|&at| matches!(template.slot(at), Slot::Dirty(_))).collect();
        dirty.into_iter().for_each(|at| _ = self.take(at, true));
        let mut args = Vec::new();
        self.walk(template, &mut |builder, wanted, val| match wanted {
            Val::Null | Val::Virtual(_) => {}
            Val::Object(..) => args.push(builder.object(val)),
            Val::Bool(_) => args.extend(if let Val::Bool(flag) = val { Some(flag) } else { None }),
            Val::Number(wanted) => {
                let (raw, object) = match val {
                    Val::Number(number)
                        if number.range.map_or(wanted.range.is_none(), |range| {
                            wanted.range.is_some_and(|all| range.within(all))
                        }) =>
                    {
                        // An unsure value is in its object if it has one, and that costs nothing here.
                        (number.raw, number.boxed.value().unwrap_or(builder.common.unboxed))
                    }
                    _ => (
                        if wanted.range.is_some() { builder.word(0) } else { builder.float_constant(0.0) },
                        builder.object(val),
                    ),
                };
                args.push(raw);
                args.extend(wanted.boxed.value().map(|_| object));
            }
        });
        args
    }

    /// Fills the current state, which is a template, with values in the order of `walk`.
    fn instantiate(&mut self, values: Vec<Value>) {
        let (mut values, mut numbers) = (values.into_iter(), FxHashMap::<u32, Number>::default());
        let mut next = || values.next().expect("there is a value for each place");
        let mut fields: Vec<usize> = Vec::new();
        let mut fill = |builder: &mut Self, val: Val, fields: &mut Vec<usize>| match val {
            Val::Null => val,
            Val::Virtual(id) => {
                fields.extend((!fields.contains(&id)).then_some(id));
                val
            }
            Val::Object(_, known) => Val::Object(next(), known),
            Val::Bool(_) => Val::Bool(next()),
            Val::Number(number) => {
                let raw = next();
                let raw =
                    number.range.and_then(|range| range.constant()).map_or(raw, |value| builder.word(value as i64));
                let boxed = match number.boxed {
                    Boxed::No => Boxed::No,
                    Boxed::Yes(_) => Boxed::Yes(next()),
                    Boxed::Maybe(_) => Boxed::Maybe(next()),
                    Boxed::Unsure { leaf, .. } => Boxed::Unsure { object: next(), leaf },
                };
                builder.next_id += 1;
                Val::Number(*numbers.entry(number.id).or_insert(Number { raw, id: builder.next_id, boxed, ..number }))
            }
        };
        for frame in 0..self.state.frames.len() {
            self.state.frames[frame].owner = fill(self, self.state.frames[frame].owner, &mut fields);
        }
        for at in self.state.places() {
            let slot = match self.state.slot(at) {
                Slot::Stored => Slot::Stored,
                Slot::Clean(val) => Slot::Clean(fill(self, val, &mut fields)),
                Slot::Dirty(val) => Slot::Dirty(fill(self, val, &mut fields)),
            };
            self.state.set(at, slot);
        }
        let mut done = 0;
        while let Some(&id) = fields.get(done) {
            done += 1;
            for index in 0..self.state.virtuals[id].fields.len() {
                self.state.virtuals[id].fields[index] = fill(self, self.state.virtuals[id].fields[index], &mut fields);
            }
        }
    }
}
