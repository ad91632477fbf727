//! Emits operations, guards and forks, folding what is already known.

use backedge_runtime::{Address, Object, numbers, types};

use super::value::{Boxed, Int, Known, Number, Range, Val};
use super::{Builder, Path};
use crate::bytecode::Comparison;
use crate::code::Site;
use crate::ir::{Callee, Cell, Condition, Exit, IntOp, Memory, Op, Place, Reason, Rep, StateId, Value, Width};

impl Builder<'_> {
    pub(super) fn emit(&mut self, op: Op, args: &[Value]) -> Value {
        if matches!(op, Op::Store(..)) || !op.writes().is_empty() {
            self.state.snapshot = None;
        }
        self.state
            .pending
            .stored
            .extend(args.iter().enumerate().filter(|&(index, _)| op.consumes(index)).map(|(_, &arg)| arg));
        self.out.graph.append(self.block, op, args)
    }

    /// Emits an op that exits to `state`.
    pub(super) fn emit_exiting(&mut self, op: Op, args: &[Value], reason: Reason, state: StateId) -> Value {
        let (sites, current) = (&mut self.out.sites, &self.current);
        if !sites.last().is_some_and(|(code, pc)| std::rc::Rc::ptr_eq(code, &current.0) && *pc == current.1) {
            sites.push(current.clone());
        }
        let exit = self.out.graph.exits.push(Exit { state, reason, site: sites.len() as u32 - 1, owned: Vec::new() });
        let value = self.emit(op, args);
        self.out.graph.insts[value].exit = Some(exit);
        value
    }

    /// Emits an op that, if it fails, has the interpreter run the current instruction.
    pub(super) fn checked(&mut self, op: Op, args: &[Value], reason: Reason) -> Value {
        let state = self.snapshot();
        self.emit_exiting(op, args, reason, state)
    }

    pub(super) fn call(&mut self, callee: Callee, args: &[Value]) -> Value {
        self.emit(Op::Call(callee), args)
    }

    pub(super) fn site(&self) -> &Site {
        self.current.0.site(self.current.1)
    }

    /// Whether no guard here has kept failing. Paths that rest on a guess which the profile cannot correct need that.
    pub(super) fn is_trusted(&self) -> bool {
        self.site().distrust.get() == 0
    }

    /// Whether guards here have failed so often that the profile's ranges and cases are not to be trusted.
    pub(super) fn is_wary(&self) -> bool {
        self.site().distrust.get() >= Site::WARY
    }

    pub(super) fn word(&mut self, word: i64) -> Value {
        self.emit(Op::Word(word), &[])
    }

    pub(super) fn address(&mut self, address: Address) -> Value {
        self.word(address.0 as i64)
    }

    pub(super) fn flag(&self, flag: bool) -> Value {
        self.common.flags[usize::from(flag)]
    }

    pub(super) fn known_flag(&self, flag: Value) -> Option<bool> {
        if let Op::Flag(known) = self.out.graph.op(flag) { Some(known) } else { None }
    }

    pub(super) fn float_constant(&mut self, value: f64) -> Value {
        self.emit(Op::Float(value.to_bits()), &[])
    }

    pub(super) fn int_constant(&mut self, value: i128) -> Int {
        Int { raw: self.word(value as i64), range: Range(value, value) }
    }

    pub(super) fn none(&self) -> Val {
        Val::Object(self.common.none, Known { constant: Some(Object::none()), ..Known::of(types::none()) })
    }

    /// An object that is alive here. It is `lasting` if it outlives the region.
    pub(super) fn constant(&mut self, object: Object, lasting: bool) -> Val {
        let class = object.ty();
        if class == types::none() {
            return self.none();
        } else if class == types::bool() {
            return Val::Bool(self.flag(object == Object::bool(true)));
        }
        let op = if object.is_immortal() {
            Op::Immortal
        } else if lasting {
            Op::Lasting
        } else {
            Op::Constant
        };
        let pointer = self.emit(op(object.address().0), &[]);
        let int = (class == types::int()).then(|| numbers::value(object)).flatten().map(|value| Range(value, value));
        match int.filter(|range| range.fits_word()) {
            Some(range) => {
                let raw = self.word(range.0 as i64);
                self.number(raw, Some(range), if range.within(Range::SMALL) { Boxed::No } else { Boxed::Yes(pointer) })
            }
            None if class == types::float() => {
                let raw = self.float_constant(object.float());
                self.number(raw, None, Boxed::Yes(pointer))
            }
            None => Val::Object(pointer, Known { constant: Some(object), ..Known::of(class) }),
        }
    }

    pub(super) fn number(&mut self, raw: Value, range: Option<Range>, boxed: Boxed) -> Val {
        self.next_id += 1;
        Val::Number(Number { raw, id: self.next_id, range, boxed })
    }

    pub(super) fn new_int(&mut self, int: Int) -> Val {
        self.number(int.raw, Some(int.range), Boxed::No)
    }

    pub(super) fn new_float(&mut self, raw: Value) -> Val {
        self.number(raw, None, Boxed::No)
    }

    pub(super) fn int_op(&mut self, op: IntOp, left: Value, right: Value) -> Value {
        self.emit(Op::Int(op), &[left, right])
    }

    pub(super) fn int_op_with(&mut self, op: IntOp, left: Value, right: i64) -> Value {
        let right = self.word(right);
        self.int_op(op, left, right)
    }

    pub(super) fn compare_words(&mut self, condition: Condition, left: Value, right: Value) -> Value {
        self.emit(Op::Compare(condition), &[left, right])
    }

    pub(super) fn same(&mut self, left: Value, right: Value) -> Value {
        if left == right {
            self.flag(true)
        } else {
            self.compare_words(Condition::Signed(Comparison::Equal), left, right)
        }
    }

    pub(super) fn equals(&mut self, value: Value, word: i64) -> Value {
        let word = self.word(word);
        self.same(value, word)
    }

    pub(super) fn is_object(&mut self, value: Value, object: Object) -> Value {
        self.equals(value, object.address().0 as i64)
    }

    pub(super) fn is_nonzero(&mut self, value: Value) -> Value {
        let is_zero = self.equals(value, 0);
        self.not(is_zero)
    }

    pub(super) fn has_bits(&mut self, value: Value, bits: i64) -> Value {
        let masked = self.int_op_with(IntOp::And, value, bits);
        self.is_nonzero(masked)
    }

    pub(super) fn not(&mut self, flag: Value) -> Value {
        match self.out.graph.op(flag) {
            Op::Flag(known) => self.flag(!known),
            Op::Not => self.out.graph.insts[flag].args[0],
            _ => self.emit(Op::Not, &[flag]),
        }
    }

    /// `flag`, or its opposite if `inverted`.
    pub(super) fn invert_if(&mut self, inverted: bool, flag: Value) -> Value {
        if inverted { self.not(flag) } else { flag }
    }

    pub(super) fn and(&mut self, left: Value, right: Value) -> Value {
        self.connect(Op::And, false, left, right)
    }

    pub(super) fn or(&mut self, left: Value, right: Value) -> Value {
        self.connect(Op::Or, true, left, right)
    }

    fn connect(&mut self, op: Op, decisive: bool, left: Value, right: Value) -> Value {
        match (self.known_flag(left), self.known_flag(right)) {
            (Some(known), _) => {
                if known == decisive {
                    left
                } else {
                    right
                }
            }
            (_, Some(known)) => {
                if known == decisive {
                    right
                } else {
                    left
                }
            }
            _ => self.emit(op, &[left, right]),
        }
    }

    pub(super) fn select(&mut self, flag: Value, yes: Value, no: Value) -> Value {
        match self.out.graph.op(flag) {
            Op::Flag(known) => {
                if known {
                    yes
                } else {
                    no
                }
            }
            Op::Not => self.select(self.out.graph.insts[flag].args[0], no, yes),
            _ => self.emit(Op::Select(self.out.graph.rep(yes)), &[flag, yes, no]),
        }
    }

    pub(super) fn load(&mut self, base: Value, offset: i32, memory: Memory, width: Width) -> Value {
        self.emit(Op::Load(Place { offset, memory }, width), &[base])
    }

    pub(super) fn load_word(&mut self, base: Value, offset: i32, memory: Memory) -> Value {
        self.load(base, offset, memory, Width::WORD)
    }

    pub(super) fn store_word(&mut self, base: Value, offset: i32, memory: Memory, value: Value) {
        self.emit(Op::Store(Place { offset, memory }, Width::WORD), &[base, value]);
    }

    /// A field of `object` that always holds a reference.
    pub(super) fn load_object(&mut self, object: Value, offset: i32, memory: Memory) -> Value {
        self.emit(Op::LoadObject(Place { offset, memory }, Cell::PLAIN), &[object, object])
    }

    /// Exits unless `flag` is `expected`.
    pub(super) fn guard(&mut self, flag: Value, expected: bool, reason: Reason) {
        let inst = self.out.graph.insts[flag].clone();
        match (inst.op, expected) {
            (Op::Flag(known), _) if known == expected => {}
            (Op::Flag(_), _) => self.leave(reason),
            (Op::Not, _) => self.guard(inst.args[0], !expected, reason),
            (Op::And, true) | (Op::Or, false) => inst.args.iter().for_each(|&part| self.guard(part, expected, reason)),
            _ => {
                self.checked(Op::Guard(expected), &[flag], reason);
                self.assume(flag, expected);
            }
        }
    }

    pub(super) fn guard_equals(&mut self, value: Value, word: i64, reason: Reason) {
        let same = self.equals(value, word);
        self.guard(same, true, reason);
    }

    pub(super) fn guard_differs(&mut self, value: Value, word: i64, reason: Reason) {
        let same = self.equals(value, word);
        self.guard(same, false, reason);
    }

    /// Ends the path with an exit, after which the interpreter runs the current instruction.
    pub(super) fn leave(&mut self, reason: Reason) {
        self.checked(Op::Leave, &[], reason);
        self.end();
    }

    /// The same, but nothing that came before is run again.
    pub(super) fn leave_here(&mut self, reason: Reason) {
        self.state.snapshot = None;
        self.leave(reason);
    }

    pub(super) fn end(&mut self) {
        self.block = self.out.graph.add_block(true);
        self.ended = true;
    }

    /// Ends the block in a branch, and returns the blocks for true and false.
    fn branch(&mut self, flag: Value, cold: [bool; 2]) -> [crate::ir::Block; 2] {
        if self.out.graph.op(flag) == Op::Not {
            let [no, yes] = self.branch(self.out.graph.insts[flag].args[0], [cold[1], cold[0]]);
            return [yes, no];
        }
        let is_cold = self.out.graph.blocks[self.block].is_cold;
        let [yes, no] = cold.map(|cold| self.out.graph.add_block(cold || is_cold));
        match self.before_branch.take() {
            Some(state) => self.emit_exiting(Op::Branch(yes, no), &[flag], Reason::Overflow, state),
            None => self.emit(Op::Branch(yes, no), &[flag]),
        };
        [yes, no]
    }

    /// Builds `side` where `flag` is true, as a path of its own, and goes on where it is false. If
    /// `side` does not finish the instruction, that path tries it again.
    pub(super) fn split(&mut self, flag: Value, cold: [bool; 2], side: impl FnOnce(&mut Self)) {
        let known = self.known_flag(flag);
        if known == Some(false) || self.ended {
            return;
        }
        let [yes, no] = if known.is_some() { [self.block; 2] } else { self.branch(flag, cold) };
        let main = Path { block: no, state: self.state.clone() };
        self.block = yes;
        self.assume(flag, true);
        side(self);
        let path = Path { block: self.block, state: std::mem::take(&mut self.state) };
        if !self.ended {
            self.paths.push(path);
        }
        self.switch_to(main);
        if known.is_some() { self.end() } else { self.assume(flag, false) }
    }

    /// A `split` whose paths meet again after the instruction.
    pub(super) fn fork(&mut self, flag: Value, is_cold: bool, side: impl FnOnce(&mut Self)) {
        self.state.pending.has_siblings |= self.known_flag(flag).is_none();
        self.split(flag, [is_cold, false], side);
    }

    /// `usual` if `flag` is true, and otherwise what `other` computes without touching the state.
    pub(super) fn unless(&mut self, flag: Value, usual: Value, other: impl FnOnce(&mut Self) -> Value) -> Value {
        match self.known_flag(flag) {
            Some(true) => return usual,
            Some(false) => return other(self),
            None => {}
        }
        let done = self.out.graph.add_block(self.out.graph.blocks[self.block].is_cold);
        let [yes, no] = self.branch(flag, [false; 2]);
        self.out.graph.append(yes, Op::Jump(done), &[usual]);
        self.block = no;
        let result = other(self);
        self.emit(Op::Jump(done), &[result]);
        self.block = done;
        let rep: Rep = self.out.graph.rep(usual);
        self.out.graph.add_param(done, rep)
    }
}
