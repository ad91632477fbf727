//! Finds out what an operand is: from what is known, or by a guard or a short chain of tests on
//! what the profile has seen.

use std::cmp::Reverse;

use backedge_runtime::layout::{OBJECT_TYPE, TYPE_VERSION};
use backedge_runtime::{Object, Type, types};

use super::Builder;
use super::value::{Boxed, Known, Number, Val};
use crate::code::{Observed, Seen};
use crate::ir::{Memory, Reason, Value, Width};

impl Builder<'_> {
    /// What the profile has seen `depth` below the top of the stack.
    pub(super) fn observed(&self, depth: usize) -> Option<Observed> {
        self.site().operand(self.operands.checked_sub(depth + 1)?).map(|observed| observed.clone())
    }

    /// The one type of result that the profile has seen.
    pub(super) fn result_type(&self) -> Option<Type> {
        self.site().result()?.only_type().filter(|_| !self.is_wary())
    }

    /// The class of a value, if that needs no guard.
    pub(super) fn sure_class(&self, val: Val) -> Option<Type> {
        match val {
            Val::Null => None,
            Val::Object(_, known) => {
                known.class.filter(|&class| class.is_permanent() && class != types::module() && !known.nullable)
            }
            Val::Number(number) => number.is_sure().then(|| number.class()),
            Val::Bool(_) => Some(types::bool()),
            Val::Virtual(id) => Some(self.state.virtuals[id].class).filter(|class| class.is_permanent()),
        }
    }

    /// Whether the type object `class` is `expected`, as it is now. Versions are never reused.
    pub(super) fn is_version(&mut self, class: Value, expected: Type) -> Option<Value> {
        if expected.is_permanent() {
            return Some(self.is_object(class, expected.0));
        }
        let version = self.load(class, TYPE_VERSION, Memory::SLOW, Width::Unsigned(4));
        Some(self.equals(version, expected.version()?.into()))
    }

    pub(super) fn has_class(&mut self, object: Value, class: Type) -> Option<Value> {
        let memory = if class.is_permanent() && class != types::module() { Memory::NONE } else { Memory::SLOW };
        let actual = self.load_word(object, OBJECT_TYPE, memory);
        self.is_version(actual, class)
    }

    /// Records what a test has shown of `object`, and returns the value.
    fn refine(&mut self, object: Value, known: Known, class: Type) -> Val {
        let val = if class == types::bool() {
            Val::Bool(self.is_object(object, Object::bool(true)))
        } else if class == types::none() {
            self.none()
        } else {
            Val::Object(object, Known { constant: known.constant, ..Known::of(class) })
        };
        self.state.replace(object, val);
        val
    }

    /// Exits unless `val`, which is not null, is of this class.
    pub(super) fn expect(&mut self, val: Val, class: Type) -> Option<Val> {
        match val {
            _ if let Some(known) = self.sure_class(val) => (known == class).then_some(val),
            Val::Object(object, known) => {
                let is_class = self.has_class(object, class)?;
                self.guard(is_class, true, Reason::Type);
                Some(self.refine(object, known, class))
            }
            _ => None,
        }
    }

    /// The cases at `depth` that pass `filter` and are still possible, commonest first; and
    /// whether the profile has seen anything else there.
    pub(super) fn cases(&self, depth: usize, filter: impl Fn(&Seen) -> bool) -> (Vec<Seen>, bool) {
        let observed = self.observed(depth).unwrap_or_default();
        let mut cases: Vec<Seen> =
            observed.cases.into_iter().filter(|seen| seen.class.get().is_some() && filter(seen)).collect();
        cases.sort_by_key(|seen| Reverse(seen.count));
        (cases, observed.others > 0 || self.is_wary())
    }

    pub(super) fn is_ruled_out(&self, object: Value, case: usize) -> bool {
        self.state.ruled_out.contains(&(object, case))
    }

    /// Goes on where `test` shows that `object` is this case. Elsewhere the instruction is tried
    /// again without the case, unless it is the last.
    pub(super) fn assume_case(&mut self, object: Value, case: usize, test: Value, is_last: bool, reason: Reason) {
        if is_last {
            return self.guard(test, true, reason);
        }
        let other = self.not(test);
        self.fork(other, false, |builder| builder.state.ruled_out.push((object, case)));
    }

    /// The class of the operand at `depth`.
    pub(super) fn class(&mut self, depth: usize) -> Option<Type> {
        let val = self.peek(depth);
        if let Some(class) = self.sure_class(val) {
            return Some(class);
        }
        match val {
            Val::Virtual(id) => {
                let (class, fields) = (self.state.virtuals[id].class, self.state.virtuals[id].fields.clone());
                if self.state.virtuals[id].kind.starts_with_class() {
                    let class_object = self.object(fields[0]);
                    let is_unchanged = self.is_version(class_object, class)?;
                    self.guard(is_unchanged, true, Reason::Type);
                }
                Some(class)
            }
            Val::Number(number) => self.class_of_unsure(depth, number),
            Val::Object(_, Known { class: Some(class), .. }) if !self.is_wary() || self.has_tested(val) => {
                self.expect(val, class).map(|_| class)
            }
            Val::Object(object, known) => {
                let address = |seen: &Seen| seen.class.get().map_or(0, |class| class.0.address().0);
                let (cases, has_others) = self.cases(depth, |seen| !self.is_ruled_out(object, address(seen)));
                let class = cases.first()?.class.get()?;
                let is_class = self.has_class(object, class)?;
                let is_last = !has_others && cases.iter().all(|seen| seen.class.is(class));
                self.assume_case(object, class.0.address().0, is_class, is_last, Reason::Type);
                self.state.ruled_out.push((object, 0));
                self.refine(object, known, class);
                Some(class)
            }
            Val::Null | Val::Bool(_) => None,
        }
    }

    /// Whether this instruction has already tested the object's class.
    fn has_tested(&self, val: Val) -> bool {
        matches!(val, Val::Object(object, _) if self.is_ruled_out(object, 0))
    }

    fn class_of_unsure(&mut self, depth: usize, number: Number) -> Option<Type> {
        let Boxed::Unsure { object, leaf } = number.boxed else { return None };
        let observed =
            self.observed(depth).filter(|observed| observed.only_type() == Some(number.class()) && !self.is_wary());
        if observed.is_some_and(|observed| self.make_sure(number, &observed).is_some()) {
            return Some(number.class());
        }
        let is_unboxed = self.same(object, self.common.unboxed);
        let become_ = |builder: &mut Self, new: Val| {
            builder.state.update(|val| {
                if matches!(*val, Val::Number(copy) if copy.id == number.id) {
                    *val = new;
                }
            });
        };
        self.fork(is_unboxed, false, |builder| become_(builder, Val::Number(Number { boxed: Boxed::No, ..number })));
        become_(self, Val::Object(object, Known { leaf, ..Known::ANYTHING }));
        self.class(depth)
    }

    /// Whether the operand at `depth` is of exactly this class.
    pub(super) fn is_class(&mut self, depth: usize, class: Type) -> bool {
        self.class(depth) == Some(class)
    }

    /// Whether the operand at `depth` is a leaf, on which builtins run no Python code.
    pub(super) fn is_leaf(&mut self, depth: usize) -> bool {
        let val = self.peek(depth);
        let is_constant_tuple = val.constant().is_some_and(|constant| {
            constant.ty() == types::tuple() && constant.tuple_items().iter().all(|item| item.ty().is_leaf())
        });
        val.is_leaf() || is_constant_tuple || self.class(depth).is_some_and(Type::is_leaf)
    }

    /// The operand at `depth`, if it is a class; guarded against changes.
    pub(super) fn class_operand(&mut self, depth: usize) -> Option<Type> {
        let Val::Object(object, known) = self.peek(depth) else { return None };
        if let Some(constant) = known.constant {
            let class = constant.as_type()?;
            if !class.is_permanent() {
                let is_unchanged = self.is_version(object, class)?;
                self.guard(is_unchanged, true, Reason::Type);
            }
            return Some(class);
        }
        let meta = self.class(depth).filter(|meta| meta.is_metatype())?;
        let (cases, has_others) = self.cases(depth, |seen| seen.class.is(meta) && !self.is_ruled_out(object, seen.key));
        let class = cases.first()?.as_class()?;
        let is_class = self.is_version(object, class)?;
        self.assume_case(object, cases[0].key, is_class, cases.len() == 1 && !has_others, Reason::Callee);
        self.state.replace(object, Val::Object(object, Known { constant: Some(class.0), ..Known::of(meta) }));
        Some(class)
    }
}
