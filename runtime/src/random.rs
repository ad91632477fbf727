//! Draws from a `random.Random` with no box for the result. Its own method still renews the state when that is used up.

use crate::code::{self, Definition};
use crate::layout::*;
use crate::library::Sampled;
use crate::reserve::allocated;
use crate::{Object, Owned, Raises, api, dict, name, numbers};

/// A generator has the index of its next word, and then the words of a Mersenne Twister.
const INDEX: i32 = OBJECT_BODY;
const WORDS: u32 = 624;

type Method = extern "C" fn(Object, Option<Object>) -> Raises;

#[inline(always)]
fn take<const COUNT: usize>(generator: Object) -> Option<[u32; COUNT]> {
    let index = Some(generator.read::<u32>(INDEX)).filter(|&index| index <= WORDS - COUNT as u32)?;
    generator.write(INDEX, index + COUNT as u32);
    Some(generator.read::<[u32; COUNT]>(INDEX + 4 + 4 * index as i32).map(|mut word| {
        word ^= word >> 11;
        word ^= word << 7 & 0x9d2c_5680;
        word ^= word << 15 & 0xefc6_0000;
        word ^ word >> 18
    }))
}

/// `generator.random()`.
pub extern "C" fn fraction(generator: Object, method: Method) -> f64 {
    match take(generator) {
        Some([high, low]) => (i64::from(high >> 5) << 26 | i64::from(low >> 6)) as f64 / (1u64 << 53) as f64,
        None => allocated(|| method(generator, None)).float(),
    }
}

/// `generator.getrandbits(count)`, for up to 32 bits.
pub extern "C" fn bits(generator: Object, method: Method, count: i64) -> u64 {
    match (count > 0).then(|| take(generator)).flatten() {
        Some([word]) => (word >> (32 - count)).into(),
        None => numbers::value(*allocated(|| method(generator, Some(numbers::small_int(count))))).unwrap_or(0) as u64,
    }
}

/// Whether this is one of those methods, and they agree with these functions on a sample.
pub fn can_draw(method: Definition) -> bool {
    static SAMPLE: Sampled = Sampled::new();
    let class = || dict::get(code::loaded_module(name!(c"_random"))?.read(MODULE_DICT), name!(c"Random"))?.as_type();
    let Some(class) = class().filter(|class| class.raw_name() == b"_random.Random" && !class.has_finalizer()) else {
        return false;
    };
    let [Some(random), Some(getrandbits)] = ["random", "getrandbits"].map(|name| class.builtin_method(name)) else {
        return false;
    };
    let verify = || {
        extern "C" fn never(_: Object, _: Option<Object>) -> Raises {
            Owned::int(0)
        }
        (class.slots().tp_basicsize >= INDEX as isize + 4 + 4 * WORDS as isize).then_some(())?;
        let sample = api::PyType_GenericAlloc(class, 0)?;
        sample.write(INDEX, [0u32, 0x1234_5678, 0x9abc_def0, 0x0fed_cba9]);
        let drawn = (random.call(&[*sample])?, getrandbits.call(&[*sample, numbers::small_int(29)])?);
        let has_advanced = sample.address().replace(INDEX, 0u32) == 3;
        let expected = (fraction(*sample, never), Some(bits(*sample, never, 29).into()));
        Some(has_advanced && (drawn.0.float(), numbers::value(*drawn.1)) == expected)
    };
    [random, getrandbits].map(Definition::of).contains(&Some(method)) && SAMPLE.passes(verify)
}
