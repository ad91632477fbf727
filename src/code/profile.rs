//! What the interpreter has seen at each instruction. A profile is a hint: only a guard makes it a fact.

use std::cell::{Cell, OnceCell, Ref, RefCell};
use std::fmt;
use std::hash::BuildHasher;
use std::rc::{Rc, Weak};

use backedge_runtime::arrays::{self, Description};
use backedge_runtime::class::WeakType;
use backedge_runtime::code::{CodeObject, Definition, origin};
use backedge_runtime::layout::METHOD_FUNCTION;
use backedge_runtime::{Address, Generator, Global, Object, Type, numbers, ops, text, types};
use smallvec::SmallVec;

use super::Code;
use super::entries::Entries;
use super::prelude::Routine;
use crate::bytecode::Pc;
use crate::tiering::Region;

/// A site that has seen more kinds of object than this takes the generic path for the others.
pub const MAX_CASES: usize = 4;

static CHANGES: Global<Cell<u64>> = Global::new(Cell::new(0));

/// A count that stands still while no profile learns anything new.
pub fn changes() -> u64 {
    CHANGES.get()
}

#[cold]
fn note_change() {
    CHANGES.set(CHANGES.get() + 1);
}

/// What tells apart objects of one type that compile differently.
#[derive(Clone)]
pub enum Detail {
    None,
    /// The code of a function, bound method or generator.
    Code(Weak<Code>),
    /// A C function, and the module or type that it comes from.
    Builtin(Definition, Rc<str>),
    Class(WeakType),
    Array(Description),
}

/// One kind of object.
#[derive(Clone)]
pub struct Seen {
    pub class: WeakType,
    pub detail: Detail,
    /// An address that goes with the detail.
    pub key: usize,
    pub count: u32,
}

impl Seen {
    #[inline]
    fn key(object: Object) -> usize {
        let class = object.ty();
        if class == types::function() {
            CodeObject::of_function(object).0.address().0
        } else if class == types::method() {
            Some(object.read::<Object>(METHOD_FUNCTION))
                .filter(|function| function.ty() == types::function())
                .map_or(0, Self::key)
        } else if class == types::generator() {
            if Generator(object).can_resume() { Generator(object).frame().code().0.address().0 } else { 0 }
        } else if let Some(definition) = Definition::of(object) {
            definition.0.0
        } else if class.is_metatype() {
            object.address().0
        } else {
            arrays::family(class).map_or(0, |family| arrays::kind(object, family))
        }
    }

    pub fn of(object: Object) -> Option<Self> {
        let (class, key) = (object.ty(), Self::key(object));
        let code = |code: Option<Rc<Code>>| code.map(|code| Detail::Code(Rc::downgrade(&code)));
        let detail = if key == 0 {
            None
        } else if class == types::function() {
            code(Code::of_function(object))
        } else if class == types::method() {
            code(Code::of_function(object.read(METHOD_FUNCTION)))
        } else if class == types::generator() {
            code(Code::of_frame(Generator(object).frame()))
        } else if let Some(definition) = Definition::of(object) {
            origin(object).map(|origin| Detail::Builtin(definition, origin.into()))
        } else if class.is_metatype() {
            WeakType::new(Type(object)).map(Detail::Class)
        } else {
            arrays::family(class).and_then(|family| arrays::describe(object, family)).map(Detail::Array)
        };
        Some(Self { class: WeakType::new(class)?, detail: detail.unwrap_or(Detail::None), key, count: 1 })
    }

    pub fn code(&self) -> Option<Rc<Code>> {
        if let Detail::Code(code) = &self.detail { code.upgrade().filter(|code| code.is_alive()) } else { None }
    }

    pub fn as_class(&self) -> Option<Type> {
        if let Detail::Class(class) = &self.detail { class.get() } else { None }
    }
}

/// Some of the objects that one position has seen the like of, which can be told quickly.
#[derive(Clone, Copy, Default)]
enum Cover {
    #[default]
    Nothing,
    All(Type),
    CompactInts(i32, i32),
    NarrowText {
        is_long: bool,
    },
    /// Those with these low bits in their key.
    Kind(u32, Type),
}

impl Cover {
    #[inline(always)]
    fn has(self, object: Object) -> bool {
        let class = object.ty();
        match self {
            Self::All(known) => class == known,
            Self::CompactInts(low, high) if class == types::int() => {
                numbers::compact(object).is_some_and(|value| (low.into()..=high.into()).contains(&value))
            }
            Self::NarrowText { is_long } if class == types::str() => {
                text::width(object) == 1 && if is_long { !ops::is_huge(object) } else { text::len(object) == 1 }
            }
            Self::Kind(key, known) => class == known && Seen::key(object) as u32 == key,
            _ => false,
        }
    }
}

/// The objects seen in one position.
#[derive(Clone, Default)]
pub struct Observed {
    pub cases: SmallVec<Seen, 1>,
    /// The type and key of the case that was seen last.
    recent: (Option<Type>, usize),
    /// How many objects were of none of these cases.
    pub others: u32,
    /// Bounds for the ints, which grow in powers of two. Those beyond 120 bits count as the ends of `i128`.
    pub ints: Option<(i128, i128)>,
    /// Whether any str was other than one character long.
    pub long_text: bool,
    /// Whether any str had a character beyond the first 256.
    pub wide_text: bool,
    /// Whether any int or str was too large to be worked on with signals put off.
    pub huge: bool,
}

impl Observed {
    /// Gives the objects that have nothing to add, if they come next.
    fn record(&mut self, object: Object) -> Cover {
        let class = object.ty();
        let (mut key, mut cover) = (0, Cover::All(class));
        if class == types::int() {
            cover = self.record_int(object);
        } else if class == types::str() {
            self.long_text |= text::len(object) != 1;
            self.wide_text |= text::width(object) > 1;
            self.huge |= ops::is_huge(object);
            cover = Cover::NarrowText { is_long: self.long_text };
        } else if class != types::float() && class != types::list() {
            key = Seen::key(object);
            if key != 0 || class == types::method() || class == types::generator() || arrays::family(class).is_some() {
                cover = Cover::Kind(key as u32, class);
            }
        }
        // Counts only put the cases in order, so a run of one case counts once.
        if std::mem::replace(&mut self.recent, (Some(class), key)) != (Some(class), key) {
            match self.cases.iter_mut().find(|seen| seen.class.is(class) && seen.key == key) {
                Some(seen) => seen.count = seen.count.saturating_add(1),
                None => self.add(object),
            }
        }
        cover
    }

    fn record_int(&mut self, int: Object) -> Cover {
        /// Below this, every new bound is exact.
        const LARGE: i128 = 256;
        let (mut low, mut high) = numbers::value(int).map_or((i128::MIN, i128::MAX), |value| (value, value));
        if let Some((least, greatest)) = self.ints {
            if low == high && low > LARGE {
                (low, high) = (1 << low.ilog2(), (2 << low.ilog2()) - 1);
            }
            (low, high) = (low.min(least), high.max(greatest));
        }
        self.ints = Some((low, high));
        self.huge |= ops::is_huge(int);
        let [low, high] = [low, high].map(|bound| bound.clamp(i32::MIN.into(), i32::MAX.into()) as i32);
        Cover::CompactInts(low, high)
    }

    #[cold]
    fn add(&mut self, object: Object) {
        if self.cases.len() < MAX_CASES
            && let Some(seen) = Seen::of(object)
        {
            self.cases.push(seen);
            note_change();
        } else {
            self.others = self.others.saturating_add(1);
        }
    }

    pub fn has(&self, class: Type) -> bool {
        self.cases.iter().any(|seen| seen.class.is(class))
    }

    /// The one type that has been seen, if there is just one.
    pub fn only_type(&self) -> Option<Type> {
        let class = self.cases.first()?.class.get()?;
        (self.others == 0 && self.cases.iter().all(|seen| seen.class.is(class))).then_some(class)
    }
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
        let mut callees = self.routines().to_vec();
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
        let observed: Vec<_> =
            self.observed.try_borrow().iter().flat_map(|observed| observed.iter().map(summary)).collect();
        let (count, taken) = (self.count.get(), self.taken.get());
        rustc_hash::FxBuildHasher.hash_one((observed, taken > 0, count > taken, self.raised.get() > 0))
    }

    /// This site's copy of `routine`, if it has run it.
    pub fn known_routine(&self, routine: &Routine) -> Option<Rc<Code>> {
        self.routines()
            .iter()
            .find(|code| code.routine.is_some_and(|(known, _)| std::ptr::eq(known, routine)) && code.is_alive())
            .cloned()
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
            let copy = other.known_routine(routine).filter(|code| code.is_alive());
            self.routines.get_or_init(Box::default).borrow_mut().extend(copy);
        }
    }

    fn routines(&self) -> SmallVec<Rc<Code>, 2> {
        self.routines.get().map_or_default(|routines| routines.borrow().iter().cloned().collect())
    }

    pub fn has_routines(&self) -> bool {
        self.routines.get().is_some_and(|routines| !routines.borrow().is_empty())
    }

    pub fn has_native_routine(&self) -> bool {
        self.routines().iter().any(|code| code.has_native_loop.get())
    }

    pub(super) fn retire(&self) {
        self.routines.get().into_iter().flat_map(|routines| routines.take()).for_each(|code| code.retire());
        self.regions().for_each(Region::retire);
    }
}
