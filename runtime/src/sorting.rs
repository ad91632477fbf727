//! Sorting a list by keys that have already been made. Simple keys are sorted here, and others by CPython.

use smallvec::SmallVec;

use crate::layout::*;
use crate::{Address, Args, Object, Owned, Raises, api, name, numbers, private, text, types};

/// `sort_by(items, keys, reverse)`, which uses the keys up. They may be the items themselves.
pub(crate) extern "C" fn sort_by(_: Object, args: Args, _: usize, _: usize) -> Raises {
    let [items, keys, reverse] = [0, 1, 2].map(|index| args.at(index));
    if sort_simply(items, keys.list_items(), reverse == Object::bool(true)).is_some() {
        return api::status(0);
    }
    sort_in_cpython(items, keys, reverse)
}

fn sort_in_cpython(items: Object, keys: Object, reverse: Object) -> Raises {
    let mut key = Object::none().own();
    if keys != items {
        // `list.sort` asks for each key once, in order. It must come to own them, so that they die when they would.
        api::PyList_Reverse(keys);
        key = api::PyCMethod_New(private::function("next_key")?.read::<Address>(BUILTIN_DEF), Some(keys), None, None)?;
    }
    let names = Owned::tuple(&[name!(c"key"), name!(c"reverse")])?;
    api::PyObject_Vectorcall(types::list().lookup(name!(c"sort"))?, Args::of(&[items, *key, reverse]), 1, Some(*names))
}

pub(crate) extern "C" fn next_key(keys: Object, _: Args, _: usize, _: usize) -> Raises {
    let Some(&key) = keys.list_items().last() else { return Some(numbers::small_int(0).own()) };
    keys.write(OBJECT_SIZE, keys.size() - 1);
    Some(key.adopt())
}

/// Sorts a list whose items are simple, and returns whether they were.
pub extern "C" fn sort(list: Object, reverse: u64) -> u64 {
    sort_simply(list, list.list_items(), reverse != 0).is_some().into()
}

/// `sorted` of a built-in container of plain data, or null.
pub extern "C" fn sorted(container: Object, reverse: u64) -> Option<Owned> {
    let by_cpython = |list| {
        crate::plain::is_plain::<true>(list) != 0 && sort_in_cpython(list, list, Object::bool(reverse != 0)).is_some()
    };
    crate::sequences::list_of(container).filter(|list| sort(**list, reverse) != 0 || by_cpython(**list))
}

/// A word that puts a number or a str in order as far as it can, and which of the two that is.
#[inline(always)]
fn rank(key: Object) -> Option<(u64, bool)> {
    let number = match key.ty() {
        class if class == types::int() => numbers::compact(key)? as f64,
        class if class == types::float() => Some(key.float() + 0.0).filter(|value| !value.is_nan())?,
        _ => {
            let start = text::narrow(key)?.iter().take(8).zip((0..8).rev());
            return Some((start.fold(0, |word, (&byte, place)| word | u64::from(byte) << (8 * place)), true));
        }
    };
    Some((number.to_bits() ^ ((number.to_bits() as i64 >> 63) as u64 | 1 << 63), false))
}

/// The same for a tuple of those too, with a word that is equal for keys that can be compared.
#[inline(always)]
fn rank_and_shape(key: Object) -> Option<(u64, u64)> {
    if key.ty() != types::tuple() {
        return rank(key).map(|(rank, is_text)| (rank, is_text.into()));
    }
    let items = Some(key.tuple_items()).filter(|items| items.len() < 32)?;
    let shape = items.iter().try_fold(1, |shape, &item| Some(shape << 1 | u64::from(rank(item)?.1)))?;
    Some((rank(*items.first()?)?.0, shape))
}

/// Changes nothing unless all the keys are simple and alike. A stable sort by a total order has only one result.
fn sort_simply(list: Object, keys: &[Object], is_reversed: bool) -> Option<()> {
    /// CPython is quicker with a list longer than this that is nearly in order.
    const SHORT: usize = 64;
    let (shape, mut ranked) = (rank_and_shape(*keys.first()?)?.1, SmallVec::<(u64, usize), SHORT>::new());
    (keys.len() == list.size() && ranked.try_reserve_exact(keys.len()).is_ok()).then_some(())?;
    for (index, &key) in keys.iter().enumerate() {
        let (rank, _) = rank_and_shape(key).filter(|&(_, other)| other == shape)?;
        ranked.push((if is_reversed { !rank } else { rank }, index));
    }
    let descents = || ranked.windows(2).filter(|pair| pair[0].0 > pair[1].0).count();
    (keys.len() <= SHORT || descents() > keys.len() / 16).then_some(())?;
    ranked.sort_unstable_by_key(|&(rank, index)| u128::from(rank) << 64 | index as u128);
    // The rank of a number is all there is to it.
    for tied in ranked.chunk_by_mut(|a, b| a.0 == b.0).filter(|tied| shape != 0 && tied.len() > 1) {
        tied.sort_unstable_by(|&(_, a), &(_, b)| {
            let order = crate::order::order(keys[a], keys[b], shape > 1).unwrap_or(std::cmp::Ordering::Equal);
            if is_reversed { order.reverse() } else { order }.then(a.cmp(&b))
        });
    }
    ranked.iter_mut().for_each(|(_, index)| *index = list.list_items()[*index].address().0);
    let items: Address = list.read(LIST_ITEMS);
    ranked.iter().enumerate().for_each(|(place, &(_, item))| items.word(place).write(0, item));
    Some(())
}
