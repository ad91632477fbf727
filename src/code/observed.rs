//! The kinds of object that have been seen in one position of one instruction.

use std::rc::{Rc, Weak};

use backedge_runtime::arrays::{self, Description};
use backedge_runtime::class::WeakType;
use backedge_runtime::code::{CodeObject, Definition, origin};
use backedge_runtime::layout::METHOD_FUNCTION;
use backedge_runtime::{Generator, Object, Type, numbers, ops, text, types};
use smallvec::SmallVec;

use super::Code;

use super::profile::note_change;

/// A site that has seen more kinds of object than this takes the generic path for the others.
pub const MAX_CASES: usize = 4;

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
pub(super) enum Cover {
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
    pub fn has(self, object: Object) -> bool {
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
    pub(super) fn record(&mut self, object: Object) -> Cover {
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
