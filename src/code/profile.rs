//! What the interpreter has seen at each instruction. A profile is a hint: only a guard makes it a fact.

use std::cell::{Cell, OnceCell, Ref, RefCell};
use std::fmt;
use std::hash::BuildHasher;
use std::rc::Rc;

use backedge_runtime::{Address, Global, Object};
use smallvec::SmallVec;

use super::Code;
use super::entries::Entries;
use super::observed::{Cover, Observed, Seen};
use super::prelude::Routine;
use crate::bytecode::Pc;
use crate::tiering::Region;

static CHANGES: Global<Cell<u64>> = Global::new(Cell::new(0));

/// A count that stands still while no profile learns anything new.
pub fn changes() -> u64 {
    CHANGES.get()
}

#[cold]
pub(super) fn note_change() {
    CHANGES.set(CHANGES.get() + 1);
}

/// The profile of one instruction. What most runs of it need is in the first cache line.
#[derive(Default)]
#[repr(C, align(64))]
pub struct Site {
    /// Times that it ran in the interpreter.
    pub count: Cell<u32>,
    /// Of those, the times that have gone towards paying for native code.
    pub paid: Cell<u32>,
    /// Of those, times that it jumped.
    pub taken: Cell<u32>,
    /// Of those, times that it stored over an object that something else held too.
    pub shared: Cell<u32>,
    /// One for each of the first of `observed`.
    covers: [Cell<Cover>; 4],
    /// The `Definition` that it last called, if the prelude has nothing to do with that.
    pub plain_callee: Cell<Address>,
    pub entries: Cell<Entries>,
    /// Times that it raised.
    pub raised: Cell<u32>,
    /// How often native code has been given up because a guard here kept failing.
    pub distrust: Cell<u8>,
    /// Whether letting go of an operand has often run a finalizer.
    pub runs_finalizers: Cell<bool>,
    /// Whether the loop that starts here has been found to gain too little from a copy of its first iteration.
    pub is_not_peeled: Cell<bool>,
    /// How many arguments a call with `*` last had, if they were few.
    pub length: Cell<Option<u8>>,
    /// The slots in use in a generator that has been resumed here.
    pub height: Cell<Option<u32>>,
    /// The loop whose header this is, and the region that starts with a call or a resumption here.
    pub loop_region: OnceCell<Box<Region>>,
    pub entry_region: OnceCell<Box<Region>>,
    /// The result, and then the operands from the deepest.
    observed: RefCell<Vec<Observed>>,
    /// This site's own copies of the routines that it has run, each with its own profile.
    routines: OnceCell<Box<RefCell<Vec<Rc<Code>>>>>,
}

impl fmt::Display for Site {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let names = |observed: &Observed| {
            observed.cases.iter().filter_map(|seen| Some(seen.class.get()?.name())).collect::<Vec<_>>().join("|")
        };
        let observed = self.observed.borrow();
        let operands: Vec<String> = observed.iter().skip(1).map(names).collect();
        write!(f, "ran {}", self.count.get())?;
        match observed.first() {
            Some(result) => write!(f, "  ({}) -> {}", operands.join(", "), names(result)),
            None => Ok(()),
        }
    }
}

impl Site {
    /// The distrust at which ranges are widened, and the last case of a dispatch gets a fallback.
    pub const WARY: u8 = 2;
    /// The distrust at which an instruction takes its generic path, whatever its profile says.
    pub const OPAQUE: u8 = 3;

    #[inline(always)]
    pub fn bump(counter: &Cell<u32>) {
        if counter.get() == 0 {
            note_change();
        }
        counter.set(counter.get().saturating_add(1));
    }

    /// Whether this run should be looked at closely. After an exit from native code, every one is.
    #[inline(always)]
    pub fn is_sampled(&self) -> bool {
        self.count.get() % 8 == 1 || self.paid.get() > 0
    }

    #[inline(always)]
    fn record(&self, index: usize, object: Object) {
        if !self.covers.get(index).is_some_and(|cover| cover.get().has(object)) {
            self.record_news(index, object);
        }
    }

    #[inline(never)]
    fn record_news(&self, index: usize, object: Object) {
        // Describing an array calls into its module, which may come back here.
        let Ok(mut observed) = self.observed.try_borrow_mut() else { return };
        if observed.len() <= index {
            observed.resize_with(index + 1, Observed::default);
        }
        let cover = observed[index].record(object);
        self.covers.get(index).inspect(|known| known.set(cover));
    }

    #[inline(always)]
    pub fn record_result(&self, object: Object) {
        self.record(0, object);
    }

    #[inline(always)]
    pub fn record_operand(&self, index: usize, object: Object) {
        self.record(index + 1, object);
    }

    /// A store has no result, so its profile holds what it overwrote instead.
    #[inline(always)]
    pub fn record_overwritten(&self, old: Option<Object>) {
        let Some(old) = old else { return Self::bump(&self.taken) };
        self.shared.update(|count| count.saturating_add((old.references() != 1).into()));
        self.record_result(old);
    }

    pub fn record_entry(&self, find: impl FnOnce() -> Option<u32>) {
        if self.is_sampled() {
            self.entries.set(self.entries.get().and(find));
        }
    }

    #[inline(always)]
    fn observed(&self, index: usize) -> Option<Ref<'_, Observed>> {
        Ref::filter_map(self.observed.try_borrow().ok()?, |observed| observed.get(index)).ok()
    }

    pub fn result(&self) -> Option<Ref<'_, Observed>> {
        self.observed(0)
    }

    pub fn operand(&self, index: usize) -> Option<Ref<'_, Observed>> {
        self.observed(index + 1)
    }

    pub fn has_seen_huge(&self) -> bool {
        self.observed.try_borrow().is_ok_and(|observed| observed.iter().any(|observed| observed.huge))
    }

    /// The routines that it has run, and the functions and generators that have been its first operand.
    pub fn callees(&self) -> Vec<Rc<Code>> {
        let mut callees = self.with_routines(<[_]>::to_vec);
        callees.extend(self.operand(0).iter().flat_map(|observed| &observed.cases).filter_map(Seen::code));
        callees
    }

    pub fn regions(&self) -> impl Iterator<Item = &Region> {
        self.loop_region.get().into_iter().chain(self.entry_region.get()).map(|region| &**region)
    }

    /// A number that changes when the profile does in a way that would change the native code.
    pub fn fingerprint(&self) -> u64 {
        let size = |bound: i128| (bound < 0, [29, 30, 32, 63, 64].map(|bits| bound.unsigned_abs() >> bits == 0));
        let summary = |observed: &Observed| {
            (
                observed.cases.len(),
                observed.others > 0,
                observed.ints.map(|(low, high)| (size(low), size(high))),
                observed.long_text,
                observed.wide_text,
                observed.huge,
            )
        };
        let observed: SmallVec<_, 4> =
            self.observed.try_borrow().iter().flat_map(|observed| observed.iter().map(summary)).collect();
        let (count, taken) = (self.count.get(), self.taken.get());
        rustc_hash::FxBuildHasher.hash_one((
            observed,
            taken > 0,
            count > taken,
            self.raised.get() > 0,
            self.distrust.get(),
        ))
    }

    /// This site's copy of `routine`, if it has run it.
    pub fn known_routine(&self, routine: &Routine) -> Option<Rc<Code>> {
        let is_copy =
            |code: &&Rc<Code>| code.routine.is_some_and(|(known, _)| std::ptr::eq(known, routine)) && code.is_alive();
        self.with_routines(|routines| routines.iter().find(is_copy).cloned())
    }

    /// This site's copy of `routine`. The site is that of `pc` in `owner`.
    pub fn routine(&self, routine: &'static Routine, owner: &Rc<Code>, pc: Pc) -> Option<Rc<Code>> {
        self.known_routine(routine).or_else(|| {
            let code = routine.instantiate(owner.routine.map_or(0, |(_, depth)| depth + 1))?;
            code.caller.get_or_init(|| (Rc::downgrade(owner), pc));
            self.routines.get_or_init(Box::default).borrow_mut().push(code.clone());
            Some(code)
        })
    }

    /// Takes the copy of `routine` that another site has, unless it has its own.
    pub fn share_routine(&self, routine: &Routine, other: &Self) {
        if self.known_routine(routine).is_none() {
            let copy = other.known_routine(routine);
            self.routines.get_or_init(Box::default).borrow_mut().extend(copy);
        }
    }

    fn with_routines<T: Default>(&self, look: impl FnOnce(&[Rc<Code>]) -> T) -> T {
        self.routines.get().map_or_default(|routines| look(&routines.borrow()))
    }

    pub fn has_routines(&self) -> bool {
        self.with_routines(|routines| !routines.is_empty())
    }

    pub fn has_native_routine(&self) -> bool {
        self.with_routines(|routines| routines.iter().any(|code| code.has_native_loop.get()))
    }

    pub(super) fn retire(&self) {
        self.routines.get().into_iter().flat_map(|routines| routines.take()).for_each(|code| code.retire());
        self.regions().for_each(Region::retire);
    }
}
