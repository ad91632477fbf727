//! Locals, the stack and module variables, and when their places in memory are brought up to date.

use backedge_runtime::layout::{DICT_WATCHERS, FRAME_SLOTS, FRAME_STACK_POINTER, GENERATOR_FRAME, MODULE_DICT};
use backedge_runtime::{Object, types};
use smallvec::SmallVec;

use super::Builder;
use super::state::{At, Slot};
use super::value::{Boxed, Known, Number, Val};
use crate::bytecode::{ITERATOR_SLOTS, Op as Bytecode, Pc};
use crate::code::Namespace;
use crate::ir::{Cell, IntOp, Memory, Op, Place, Reason, Value, Width};

/// What a global name stands for.
enum Binding {
    Constant(Object),
    Variable(At),
    Absent,
}

impl Builder<'_> {
    /// What the fields of a frame in memory are relative to, and at which offset.
    pub(super) fn frame_base(&self, frame: usize) -> (Value, i32) {
        match self.state.frames[frame].owner {
            Val::Object(generator, _) => (generator, GENERATOR_FRAME),
            _ => (self.common.frame, 0),
        }
    }

    fn location(&mut self, at: At) -> (Value, Place, Cell) {
        match at {
            At::Frame(frame, index) => {
                let (base, offset) = self.frame_base(frame);
                let memory = if frame == 0 { Memory::FRAME } else { Memory::GENERATORS }.part(index);
                (
                    base,
                    Place { offset: offset + FRAME_SLOTS + 8 * index as i32, memory },
                    Cell { tagged: true, nullable: true },
                )
            }
            At::Global(address) => {
                (self.address(address), Place { offset: 0, memory: Memory::GLOBALS.part(address.0 / 16) }, Cell::PLAIN)
            }
        }
    }

    /// The value of a slot. Unless it is `nullable`, the bytecode guarantees that it has one.
    pub(super) fn read(&mut self, at: At, nullable: bool) -> Val {
        match self.state.slot(at).val() {
            Some(Val::Object(object, known)) if known.nullable && !nullable => {
                let val = Val::Object(object, Known { nullable: false, ..known });
                self.state.replace(object, val);
                val
            }
            Some(val) => val,
            None => {
                let (base, place, cell) = self.location(at);
                let nullable = nullable && cell.nullable;
                let holder: &[Value] = if matches!(at, At::Frame(1.., _)) { &[base, base] } else { &[base] };
                let val = Val::Object(
                    self.emit(Op::LoadObject(place, Cell { nullable, ..cell }), holder),
                    Known { nullable, ..Known::ANYTHING },
                );
                self.state.set(at, Slot::Clean(val));
                val
            }
        }
    }

    /// Puts `new` in the slot's place in memory, and returns what was there, now with its reference.
    fn exchange(&mut self, at: At, new: Value) -> Val {
        let (base, place, cell) = self.location(at);
        let old = self.emit(Op::Exchange(place, cell), &[base, new]);
        match self.state.slot(at).val() {
            Some(Val::Object(borrowed, known)) => {
                self.state.replace(borrowed, Val::Object(old, known));
                Val::Object(old, known)
            }
            Some(val) if val.is_leaf() => val,
            _ => Val::Object(old, Known { nullable: cell.nullable, ..Known::ANYTHING }),
        }
    }

    /// Makes a slot dirty, taking its reference out of memory unless it is a leaf that may stay.
    pub(super) fn take(&mut self, at: At, leaves_stay: bool) -> Val {
        let val = match self.state.slot(at) {
            Slot::Dirty(val) | Slot::Clean(val @ (Val::Null | Val::Bool(_))) => val,
            Slot::Clean(val) if leaves_stay && val.is_leaf() => val,
            _ => self.exchange(at, self.common.none),
        };
        self.state.set(at, Slot::Dirty(val));
        val
    }

    pub(super) fn write(&mut self, at: At, val: Val) {
        let is_free =
            matches!(self.state.slot(at), Slot::Dirty(_)) || self.state.slot(at).val().is_some_and(Val::is_leaf);
        let (old, slot) = match val {
            // It would have to be written soon anyway.
            Val::Object(object, _) if !is_free && (self.is_calling_out() || self.is_about_to_yield(at)) => {
                (self.exchange(at, object), Slot::Clean(val))
            }
            _ => (self.take(at, true), Slot::Dirty(val)),
        };
        self.state.set(at, slot);
        self.let_go(old);
    }

    /// Whether this is a slot of a real generator, in a loop that yields.
    fn is_about_to_yield(&self, at: At) -> bool {
        let top = self.state.top();
        let innermost = top.code.bytecode.loops.iter().rfind(|found| found.contains(top.pc));
        matches!(at, At::Frame(..)) && top.code.object.is_generator() && innermost.is_none_or(|found| found.yields)
    }

    /// Makes a slot clean.
    pub(super) fn write_back(&mut self, at: At) {
        let Slot::Dirty(val) = self.state.slot(at) else { return };
        let (base, place, cell) = self.location(at);
        match val {
            Val::Number(number @ Number { boxed: Boxed::No | Boxed::Maybe(_), .. }) => {
                self.store_number([base; 2], place, cell, number, Default::default())
            }
            _ => {
                let object = self.object(val);
                self.emit(Op::Exchange(place, cell), &[base, object]);
            }
        }
        if let Slot::Dirty(val) = self.state.slot(at) {
            self.state.set(at, Slot::Clean(val));
        }
    }

    pub(super) fn write_back_globals(&mut self) {
        for (address, _) in self.state.globals.clone() {
            self.write_back(At::Global(address));
        }
    }

    pub(super) fn write_back_locals(&mut self, frame: usize) {
        (0..self.state.frames[frame].locals()).for_each(|index| self.write_back(At::Frame(frame, index)));
    }

    /// Puts the stack of the innermost frame in memory, but for the top `except` entries.
    pub(super) fn write_back_stack(&mut self, except: usize) {
        let (frame, top) = (self.depth(), self.state.top());
        let (kept, height) = (top.locals() + top.kept, top.slots.len() - except);
        for at in (kept..height).map(|index| At::Frame(frame, index)) {
            let (val, (base, place, cell)) = (self.read(at, true), self.location(at));
            let object = self.object(val);
            self.emit(Op::Put(place, cell), &[base, object]);
            let val = self.read(at, true);
            self.state.set(at, Slot::Clean(val));
        }
        self.set_kept(frame, height - self.state.top().locals());
    }

    fn set_kept(&mut self, frame: usize, kept: usize) {
        if std::mem::replace(&mut self.state.frames[frame].kept, kept) != kept {
            let ((base, offset), height) = (self.frame_base(frame), self.state.frames[frame].locals() + kept);
            let top = self.int_op_with(IntOp::Add, base, i64::from(offset + FRAME_SLOTS) + 8 * height as i64);
            self.store_word(base, offset + FRAME_STACK_POINTER, Memory::NONE, top);
        }
    }

    /// Takes all but `kept` entries of a frame's stack out of memory.
    pub(super) fn take_stack(&mut self, frame: usize, kept: usize) {
        let (locals, before) = (self.state.frames[frame].locals(), self.state.frames[frame].kept);
        (kept..before).for_each(|index| _ = self.take(At::Frame(frame, locals + index), false));
        self.set_kept(frame, kept.min(before));
    }

    /// Takes the top `count` entries out of memory.
    pub(super) fn take_top(&mut self, count: usize) {
        self.take_stack(self.depth(), self.state.top().slots.len() - self.state.top().locals() - count);
    }

    /// The index of the innermost frame.
    pub(super) fn depth(&self) -> usize {
        self.state.frames.len() - 1
    }

    pub(super) fn local(&self, index: u32) -> At {
        At::Frame(self.depth(), index as usize)
    }

    pub(super) fn entry(&self, depth: usize) -> At {
        At::Frame(self.depth(), self.state.top().slots.len() - 1 - depth)
    }

    pub(super) fn peek(&mut self, depth: usize) -> Val {
        self.read(self.entry(depth), false)
    }

    pub(super) fn peek_nullable(&mut self, depth: usize) -> Val {
        self.read(self.entry(depth), true)
    }

    /// The top `count` entries, deepest first.
    pub(super) fn peek_all(&mut self, count: usize) -> SmallVec<Val, 3> {
        (0..count).rev().map(|depth| self.peek(depth)).collect()
    }

    pub(super) fn push(&mut self, val: Val) {
        let val = self.current_form(val);
        self.state.top_mut().slots.push(Slot::Dirty(val));
    }

    /// Pops an entry whose reference the caller hands on.
    pub(super) fn pop(&mut self) -> Val {
        self.take_top(1);
        self.state.top_mut().slots.pop().and_then(Slot::val).expect("the bytecode pops only what it has pushed")
    }

    pub(super) fn discard(&mut self, count: usize) {
        for _ in 0..count {
            let val = self.pop();
            self.let_go(val);
        }
    }

    pub(super) fn goto(&mut self, pc: Pc) {
        self.state.top_mut().pc = pc;
        self.state.pending.after = Some(self.current.clone());
        self.state.ruled_out.clear();
    }

    /// Jumps to `target`. What a loop that this leaves has put in variables, or its iterator in a tuple,
    /// gets new names, so that the loop need not count references for the sake of the code after it.
    pub(super) fn jump(&mut self, target: Pc) {
        let (code, pc) = (self.state.top().code.clone(), self.state.top().pc);
        if let Some(left) = code.bytecode.loops.iter().find(|found| found.contains(pc) && !found.contains(target)) {
            let globals: Vec<At> = self.state.globals.iter().map(|&(address, _)| At::Global(address)).collect();
            let iterator = matches!(code.bytecode[pc].op, Bytecode::ForIter(_))
                .then(|| self.entry(ITERATOR_SLOTS as usize - 1))
                .filter(|&at| self.state.slot(at).val().and_then(|val| self.kept_result(val)).is_some());
            for at in
                left.stored.iter().map(|&local| self.local(local)).chain(globals).chain(iterator).collect::<Vec<_>>()
            {
                if let Slot::Dirty(val) = self.state.slot(at) {
                    self.rename(val);
                }
            }
        }
        self.goto(target);
    }

    fn rename(&mut self, val: Val) {
        let old = match val {
            Val::Virtual(id) => {
                // An iterator's last items come after their sources, and must not outlive them under their old names.
                return self.state.virtuals[id].fields.clone().into_iter().rev().for_each(|field| self.rename(field));
            }
            Val::Number(number) => number.boxed.value(),
            val => val.reference().map(|(object, _)| object),
        };
        let Some(old) = old.filter(|&old| !self.out.graph.op(old).is_constant() && self.out.graph.op(old) != Op::Alias)
        else {
            return;
        };
        let new = self.emit(Op::Alias, &[old]);
        self.state.snapshot = None;
        self.state.update(|val| match val {
            Val::Object(object, _)
            | Val::Number(Number {
                boxed: Boxed::Yes(object) | Boxed::Maybe(object) | Boxed::Unsure { object, .. },
                ..
            }) if *object == old => *object = new,
            _ => {}
        });
    }

    /// Finishes an instruction that pops `count` entries and pushes nothing.
    pub(super) fn done(&mut self, count: usize) -> Option<()> {
        self.discard(count);
        self.goto(self.state.top().pc + 1);
        Some(())
    }

    /// Finishes an instruction that replaces `count` entries with `result`.
    pub(super) fn give(&mut self, count: usize, result: Val) -> Option<()> {
        self.discard(count);
        self.push(result);
        self.done(0)
    }

    fn binding(&mut self, namespace: &Namespace, name: Object) -> Option<Binding> {
        let (binding, fact) = match namespace.constant(name) {
            Some((value, fact)) => (value.map_or(Binding::Absent, Binding::Constant), fact),
            None => namespace.variable(name).map(|(address, fact)| (Binding::Variable(At::Global(address)), fact))?,
        };
        self.rely_on(fact);
        Some(binding)
    }

    /// Looks `name` up in each namespace in turn.
    pub(super) fn global(&mut self, namespaces: &[&Namespace], name: Object) -> Option<Val> {
        let (first, rest) = namespaces.split_first()?;
        match self.binding(first, name)? {
            Binding::Constant(value) => Some(self.constant(value, false)),
            Binding::Variable(at) => Some(self.read(at, false)),
            Binding::Absent => self.global(rest, name),
        }
    }

    pub(super) fn module_attribute(&mut self, module: Object, name: Object) -> Option<Val> {
        types::module().lookup(name).is_none().then_some(())?;
        self.global(&[&*Namespace::of(module.read(MODULE_DICT))?], name)
    }

    /// The slot of one of the innermost frame's globals.
    pub(super) fn variable(&mut self, name: Object) -> Option<At> {
        let (address, fact) = self.state.top().code.globals.variable(name)?;
        self.rely_on(fact);
        // A watcher that comes later, such as that of CPython's own JIT, would miss what is written there.
        let dict = self.state.top().code.globals.dict;
        let place = self.address(dict.address());
        let watchers = self.load(place, DICT_WATCHERS, Memory::SLOW, Width::BYTE);
        self.guard_equals(watchers, dict.read::<u8>(DICT_WATCHERS).into(), Reason::Key);
        Some(At::Global(address))
    }

    pub(super) fn store_global(&mut self, name: Object) -> Option<()> {
        let (at, val) = (self.variable(name)?, self.pop());
        self.write(at, val);
        self.done(0)
    }
}
