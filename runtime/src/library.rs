//! Objects of `itertools`, `collections` and `functools` whose private fields are read. Each class is checked on a sample first.

use std::cell::OnceCell;

use crate::layout::OBJECT_SIZE;
use crate::records::*;
use crate::{Address, Global, Object, Owned, Type, api, numbers, types};

/// Whether a sample of some class has passed its check, which is made once.
pub(crate) struct Sampled(Global<OnceCell<bool>>);

impl Sampled {
    pub const fn new() -> Self {
        Self(Global::new(OnceCell::new()))
    }

    #[inline]
    pub fn passes(&self, verify: impl FnOnce() -> Option<bool>) -> bool {
        *self.0.get_or_init(|| api::quietly(verify()) == Some(true))
    }
}

/// A class of `itertools` whose steps the prelude restates.
#[derive(Clone, Copy)]
pub enum Itertool {
    Chain,
    Islice,
    Count,
    Starmap,
    Takewhile,
    Dropwhile,
    Filterfalse,
    Compress,
}

/// Which of them this class is, if a sample has its fields where expected.
pub fn itertool(class: Type) -> Option<Itertool> {
    use Itertool::*;
    static SAMPLES: [Sampled; Compress as usize + 1] = [const { Sampled::new() }; _];
    let (_, tool) = [
        ("itertools.chain", Chain),
        ("itertools.islice", Islice),
        ("itertools.count", Count),
        ("itertools.starmap", Starmap),
        ("itertools.takewhile", Takewhile),
        ("itertools.dropwhile", Dropwhile),
        ("itertools.filterfalse", Filterfalse),
        ("itertools.compress", Compress),
    ]
    .into_iter()
    .find(|(name, _)| class.is_one_of(&[name]))?;
    let verify = || {
        let [one, seven, three] = [1, 7, 3].map(numbers::small_int);
        let empty = Owned::tuple(&[])?;
        let iterator = || api::PyObject_GetIter(*Owned::tuple(&[*empty; 3])?);
        let (source, selectors, function) = (iterator()?, iterator()?, types::bool().0);
        let (at, with_function) = (source.address().0, (FUNCTION, function.address().0));
        let (arguments, expected): (&[Object], &[(Field, usize)]) = match tool {
            Chain => (&[*source], &[(CHAIN_ACTIVE, at)]),
            Islice => (
                &[*source, one, seven, three],
                &[(ISLICE_SOURCE, at), (ISLICE_NEXT, 4), (ISLICE_STOP, 7), (ISLICE_STRIDE, 3), (ISLICE_COUNT, 2)],
            ),
            Count => (&[seven], &[(INDEX, 8)]),
            Starmap | Filterfalse => (&[function, *source], &[with_function, (SOURCE, at)]),
            Takewhile | Dropwhile => (&[function, *source], &[with_function, (SOURCE, at), (TEST_HAS_FAILED, 1)]),
            Compress => (&[*source, *selectors], &[(COMPRESS_DATA, at), (SOURCE, selectors.address().0)]),
        };
        let sample = class.0.call(arguments)?;
        drop(class.iternext()?(*sample));
        Some(has_fields(*sample, expected))
    };
    SAMPLES[tool as usize].passes(verify).then_some(tool)
}

/// Whether this is `itertools.pairwise`, and a sample has its fields where expected.
pub fn is_pairwise(class: Type) -> bool {
    static SAMPLE: Sampled = Sampled::new();
    let verify = || {
        let items = [1, 7, 3].map(numbers::small_int);
        let source = api::PyObject_GetIter(*Owned::tuple(&items)?)?;
        let sample = class.0.call(&[*source])?;
        let pair = crate::ops::next(*sample)?;
        let expected = [(PAIRWISE_SOURCE, *source), (PAIRWISE_LAST, items[1]), (RESULT, *pair)];
        Some(has_fields(*sample, &expected.map(|(field, object)| (field, object.address().0))))
    };
    class.is_one_of(&["itertools.pairwise"]) && SAMPLE.passes(verify)
}

/// Whether its next step is sure to run no Python code: the source is a simple one, and nothing that matters can die.
pub extern "C" fn pairs_quietly(pairs: Object) -> u64 {
    let Some(source) = pairs.read::<Option<Object>>(PAIRWISE_SOURCE.offset) else { return 1 };
    let result = pairs.read::<Object>(RESULT.offset).tuple_items();
    let held = [result[0], result[1], pairs.read::<Option<Object>>(PAIRWISE_LAST.offset).unwrap_or(Object::none())];
    let stays = |&item: &Object| {
        item.ty().is_leaf() || item.references() as u32 as usize > held.iter().filter(|&&other| other == item).count()
    };
    let is_among = |classes: &[fn() -> Type]| classes.iter().any(|class| class() == source.ty());
    // An iterator lets go of its sequence at the end.
    let outlives = |items: Object| {
        source.read::<usize>(INDEX.offset).saturating_add(1) < items.size()
            || items.references() != 1
            || crate::plain::is_plain::<true>(items) != 0
    };
    let is_simple = source.ty() == types::range_iterator()
        || is_among(&[types::list_iterator, types::tuple_iterator, types::ascii_iterator])
            && source.read::<Option<Object>>(SEQUENCE.offset).is_none_or(outlives);
    (is_simple && held.iter().all(stays)).into()
}

/// Whether appending to a deque, at its left end if `at_left`, pushes out nothing whose death could be
/// seen. If there are `several` items, it must have no limit.
pub extern "C" fn deque_appends_quietly(deque: Object, at_left: u64, several: u64) -> u64 {
    // The words after the size: the first and last block, the index in each, a counter, and the limit.
    let word = |deque: Object, index: i32| deque.read::<usize>(OBJECT_SIZE + 8 + 8 * index);
    let end = |deque: Object, side: i32| Address(word(deque, side)).word(1 + word(deque, 2 + side)).read::<Object>(0);
    static SAMPLE: Sampled = Sampled::new();
    let verify = || {
        let items = [numbers::small_int(1), numbers::small_int(2)];
        let sample = deque.ty().native_base().0.call(&[*Owned::tuple(&items)?, numbers::small_int(77)])?;
        Some(
            word(*sample, 5) == 77
                && word(*sample, 3) == word(*sample, 2) + 1
                && [end(*sample, 0), end(*sample, 1)] == items,
        )
    };
    let is_quiet = || {
        let is_full = deque.size() == word(deque, 5) && deque.size() > 0;
        !is_full
            || Some(end(deque, at_left as i32))
                .is_some_and(|leaving| leaving.references() > 1 || crate::plain::is_plain::<true>(leaving) != 0)
    };
    (SAMPLE.passes(verify) && if several == 0 { is_quiet() } else { word(deque, 5) == usize::MAX }).into()
}

/// The fields of a `functools.cache`, which has no limit and takes no notice of types.
pub const CACHE_SETTINGS: [(Field, i64); 2] = [(CACHE_LIMIT, -1), (CACHE_TYPED, 0)];

/// Whether this is the class of what `lru_cache` makes, and a sample has its fields where expected.
pub fn is_cache(class: Type) -> bool {
    static SAMPLE: Sampled = Sampled::new();
    let verify = || {
        let (function, key) = (types::int().0, numbers::small_int(7));
        let [plain, typed] =
            [false, true].map(|typed| class.0.call(&[function, Object::none(), Object::bool(typed), types::tuple().0]));
        let (plain, typed) = (plain?, typed?);
        (0..3).try_for_each(|_| plain.call(&[key]).map(drop))?;
        let expected =
            [(CACHE_HITS, 2), (CACHE_MISSES, 1), (CACHE_FUNCTION, function.address().0), (CACHE_LIMIT, usize::MAX)];
        let is_as_expected = has_fields(*plain, &expected) && has_fields(*typed, &[(CACHE_TYPED, 1)]);
        Some(is_as_expected && plain.read::<Object>(CACHE.offset).ty() == types::dict())
    };
    class.is_one_of(&["functools._lru_cache_wrapper"]) && SAMPLE.passes(verify)
}

fn has_fields(sample: Object, expected: &[(Field, usize)]) -> bool {
    let size = sample.ty().slots().tp_basicsize;
    expected.iter().all(|&(field, value)| (field.offset as isize) < size && field.bits(sample) == value as i64)
}
