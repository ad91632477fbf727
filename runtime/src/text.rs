//! Strings.

use std::cell::OnceCell;

use crate::layout::*;
use crate::{Address, Args, Global, Object, Owned, api, pools, sequences, types};

#[inline(always)]
fn state(text: Object) -> i64 {
    text.read::<u8>(STR_STATE).into()
}

#[inline(always)]
pub fn is_ascii(text: Object) -> bool {
    state(text) & STR_ASCII_BIT != 0
}

pub fn is_interned(text: Object) -> bool {
    state(text) & STR_INTERNED_BITS != 0
}

/// Bytes per character.
#[inline(always)]
pub fn width(text: Object) -> usize {
    (state(text) >> STR_KIND_SHIFT & 7) as usize
}

#[inline(always)]
pub fn len(text: Object) -> usize {
    text.read(STR_LENGTH)
}

/// Where the characters of an exact str are, which is always inside it.
#[inline(always)]
fn start(text: Object) -> Address {
    text.address().offset(std::hint::select_unpredictable(is_ascii(text), STR_ASCII_DATA, STR_COMPACT_DATA))
}

#[inline(always)]
fn data<'a>(text: Object) -> &'a [u8] {
    start(text).slice(len(text) * width(text))
}

/// The characters of an object that is exactly a str, if each is one byte.
#[inline(always)]
pub(crate) fn narrow<'a>(object: Object) -> Option<&'a [u8]> {
    (object.ty() == types::str() && width(object) == 1).then(|| data(object))
}

pub fn code_point(text: Object, index: usize) -> u32 {
    // SAFETY: `text` is a str, possibly of a subclass, and the index is below its length.
    unsafe { pyo3::ffi::PyUnicode_ReadChar(std::ptr::with_exposed_provenance_mut(text.address().0), index as isize) }
}

/// The same for an exact str.
pub extern "C" fn point_at(text: Object, index: usize) -> u64 {
    data(text)[index * width(text)..][..width(text)].iter().rev().fold(0, |point, &byte| point << 8 | u64::from(byte))
}

#[inline(always)]
pub(crate) fn same(left: Object, right: Object) -> bool {
    if len(left) != len(right) {
        return false;
    }
    // Short strs are the rule, and a call of `memcmp` would cost more than comparing them.
    let (left, right) = (data(left), data(right));
    left.len() == right.len() && if left.len() <= 16 { short_words(left) == short_words(right) } else { left == right }
}

/// Whether two strs both have their hashes, and those differ.
#[inline(always)]
pub(crate) fn are_known_to_differ(left: Object, right: Object) -> bool {
    let [left, right] = [left, right].map(|text| text.read::<isize>(STR_HASH));
    (left != right) & (left != -1) & (right != -1)
}

/// The first four characters of an ASCII str, or two if it has fewer, as they lie in memory; and how many they are.
pub fn first_bytes(text: Object) -> Option<(u32, u8)> {
    let bytes = ascii(text).filter(|bytes| bytes.len() >= 2)?;
    Some(
        bytes
            .first_chunk()
            .map_or((u16::from_ne_bytes([bytes[0], bytes[1]]).into(), 2), |&four| (u32::from_ne_bytes(four), 4)),
    )
}

/// Copies a few bytes with no loop, whose end would be mispredicted.
#[inline(always)]
fn copy_short(bytes: &[u8], to: Address) {
    fn ends<const N: usize>(bytes: &[u8], to: Address) -> Option<()> {
        to.write(0, *bytes.first_chunk::<N>()?);
        to.write((bytes.len() - N) as i32, *bytes.last_chunk::<N>()?);
        Some(())
    }
    match bytes.len() {
        0 => {}
        1 => to.write(0, bytes[0]),
        len @ 2..4 => [0, len / 2, len - 1].into_iter().for_each(|index| to.write(index as i32, bytes[index])),
        4..8 => _ = ends::<4>(bytes, to),
        8..=16 => _ = ends::<8>(bytes, to),
        _ => to.copy_from(bytes),
    }
}

/// Two words that between them hold every one of up to 16 bytes.
#[inline(always)]
fn short_words(bytes: &[u8]) -> [u64; 2] {
    if let Some((first, last)) = bytes.first_chunk().zip(bytes.last_chunk()) {
        [u64::from_ne_bytes(*first), u64::from_ne_bytes(*last)]
    } else if let Some((first, last)) = bytes.first_chunk().zip(bytes.last_chunk()) {
        [u32::from_ne_bytes(*first).into(), u32::from_ne_bytes(*last).into()]
    } else {
        [bytes.iter().fold(0, |word, &byte| word << 8 | u64::from(byte)), 0]
    }
}

/// A str of these ASCII characters.
#[inline(always)]
pub(crate) fn from_ascii(bytes: &[u8]) -> Owned {
    match *bytes {
        [] => crate::name!(c"").own(),
        [only] => characters()[usize::from(only)].own(),
        _ => {
            let text = pools::blank_text(bytes.len());
            copy_short(bytes, text.address().offset(STR_ASCII_DATA));
            text
        }
    }
}

/// A short part of an ASCII str, which is the str itself if it is all of it.
#[inline(always)]
pub(crate) fn ascii_part(text: Object, range: std::ops::Range<usize>) -> Owned {
    if range.len() == len(text) { text.own() } else { from_ascii(&data(text)[range]) }
}

/// `text[::-1]`, which is a new object unless it is empty.
pub extern "C" fn reversed(text: Object) -> crate::Raises {
    let Some(bytes) = ascii(text).filter(|bytes| bytes.len() > 1) else {
        let backwards = api::PySlice_New(Object::none(), Object::none(), Some(crate::numbers::small_int(-1)))?;
        return api::PyObject_GetItem(text, *backwards);
    };
    let result = pools::blank_text(bytes.len());
    let start = result.address().offset(STR_ASCII_DATA);
    bytes.iter().rev().enumerate().for_each(|(index, &byte)| Address(start.0 + index).write(0, byte));
    Some(result)
}

#[inline(always)]
fn is_space(byte: u8) -> bool {
    byte <= b' ' && matches!(byte, b' ' | b'\t'..=b'\r' | 0x1c..=0x1f)
}

/// A method of short ASCII strs that is done here, with at most one argument: a str, or what is joined. It gives
/// null, with no exception, for any other str.
pub type Shortcut = extern "C" fn(Object, Option<Object>) -> Option<Owned>;

/// The shortcut for a call with this many arguments, and whether its argument has to be a str.
pub fn shortcut(method: &str, arguments: usize) -> Option<(Shortcut, bool)> {
    let of_text: Shortcut = match (method, arguments) {
        ("join", 1) => return Some((join, false)),
        ("split", 0 | 1) => split,
        ("strip", 0 | 1) => strip::<true, true>,
        ("lstrip", 0 | 1) => strip::<true, false>,
        ("rstrip", 0 | 1) => strip::<false, true>,
        ("lower", 0) => recase::<false>,
        ("upper", 0) => recase::<true>,
        ("startswith", 1) => has_end::<false>,
        ("endswith", 1) => has_end::<true>,
        _ => return None,
    };
    Some((of_text, arguments == 1))
}

pub extern "C" fn call_with_shortcut(
    text: Object,
    argument: Option<Object>,
    shortcut: Shortcut,
    method: Object,
) -> crate::Raises {
    shortcut(text, argument)
        .or_else(|| method.call(&[text, argument.unwrap_or(text)][..1 + usize::from(argument.is_some())]))
}

#[inline(always)]
pub(crate) fn ascii<'a>(text: Object) -> Option<&'a [u8]> {
    const SHORT: usize = 1024;
    (is_ascii(text) && len(text) <= SHORT).then(|| text.address().offset(STR_ASCII_DATA).slice(len(text)))
}

/// One bit for each of up to 64 ASCII bytes, set if it is the separator, or without one if it is a space.
#[inline(always)]
fn separators(bytes: &[u8], separator: Option<u8>) -> u64 {
    const ONES: u64 = u64::MAX / 255;
    // The top bit of each byte says whether it is at least this.
    let at_least = |word: u64, least: u8| word.wrapping_add(ONES * u64::from(128 - least));
    let within = |word: u64, low: u8, high: u8| at_least(word, low) & !at_least(word, high + 1);
    let bits = |word: u64| {
        let tops = separator
            .map_or_else(|| within(word, b'\t', b'\r') | within(word, 0x1c, b' '), |byte| within(word, byte, byte));
        (tops >> 7 & ONES).wrapping_mul(0x0102_0408_1020_4080) >> 56
    };
    let (words, rest) = bytes.as_chunks::<8>();
    let last = match bytes.last_chunk::<8>() {
        Some(&last) => bits(u64::from_le_bytes(last)) << (bytes.len() - 8),
        None => bits(rest.iter().rev().fold(0, |word, &byte| word << 8 | u64::from(byte))) & !(u64::MAX << rest.len()),
    };
    words.iter().enumerate().fold(last, |all, (index, &word)| all | bits(u64::from_le_bytes(word)) << (8 * index))
}

extern "C" fn split(text: Object, separator: Option<Object>) -> Option<Owned> {
    let (bytes, mut parts, mut start) = (ascii(text)?, smallvec::SmallVec::<Object, 32>::new(), 0);
    let separator = match separator {
        Some(separator) => Some(<&[u8; 1]>::try_from(ascii(separator)?).ok()?[0]),
        None => None,
    };
    let mut cut = |end: usize| {
        if end > start || separator.is_some() {
            parts.push(ascii_part(text, start..end).leak());
        }
        start = end + 1;
    };
    for (index, chunk) in bytes.chunks(64).enumerate() {
        let mut found = separators(chunk, separator);
        while found != 0 {
            cut(64 * index + found.trailing_zeros() as usize);
            found &= found - 1;
        }
    }
    cut(bytes.len());
    Some(sequences::split_result(&parts))
}

extern "C" fn strip<const LEFT: bool, const RIGHT: bool>(text: Object, unwanted: Option<Object>) -> Option<Owned> {
    let bytes = ascii(text)?;
    let unwanted = match unwanted {
        Some(unwanted) => ascii(unwanted)?.iter().fold(0u128, |set, &byte| set | 1 << (byte & 127)),
        None => (0..=b' ').filter(|&byte| is_space(byte)).fold(0, |set, byte| set | 1 << byte),
    };
    let is_unwanted = |byte: &&u8| unwanted >> (**byte & 127) & 1 == 1;
    let start = if LEFT { bytes.iter().take_while(is_unwanted).count() } else { 0 };
    let cut = if RIGHT { bytes[start..].iter().rev().take_while(is_unwanted).count() } else { 0 };
    Some(ascii_part(text, start..bytes.len() - cut))
}

extern "C" fn recase<const UPPER: bool>(text: Object, _: Option<Object>) -> Option<Owned> {
    // CPython makes a new str even of one character.
    let bytes = ascii(text).filter(|bytes| bytes.len() > 1)?;
    let (result, change) =
        (pools::blank_text(bytes.len()), if UPPER { u8::to_ascii_uppercase } else { u8::to_ascii_lowercase });
    let place = result.address().offset(STR_ASCII_DATA);
    // Two words that overlap cover the usual word with no loop.
    match bytes.first_chunk::<4>().zip(bytes.last_chunk::<4>()).filter(|_| bytes.len() <= 8) {
        Some((first, last)) => {
            place.write(0, first.each_ref().map(change));
            place.write(bytes.len() as i32 - 4, last.each_ref().map(change));
        }
        None => bytes.iter().enumerate().for_each(|(index, byte)| place.write(index as i32, change(byte))),
    }
    Some(result)
}

extern "C" fn has_end<const AT_END: bool>(text: Object, end: Option<Object>) -> Option<Owned> {
    let (bytes, end) = (ascii(text)?, ascii(end?)?);
    let start = if AT_END { bytes.len().saturating_sub(end.len()) } else { 0 };
    Some(Object::bool(bytes.len() >= end.len() && bytes[start..].iter().zip(end).all(|(a, b)| a == b)).own())
}

pub extern "C" fn equal(left: Object, right: Object) -> u64 {
    (left == right || same(left, right)).into()
}

/// CPython's one str for each character below 256.
pub fn characters() -> &'static [Object; 256] {
    static TABLE: Global<OnceCell<[Object; 256]>> = Global::new(OnceCell::new());
    TABLE.get_or_init(|| {
        std::array::from_fn(|point| crate::reserve::allocated(|| api::PyUnicode_FromOrdinal(point as i32)).leak())
    })
}

pub extern "C" fn character(point: u64) -> Owned {
    crate::reserve::allocated(|| api::PyUnicode_FromOrdinal(point as i32))
}

/// The tests that `character_classes` answers, one bit each.
pub const CLASSES: [&std::ffi::CStr; 8] =
    [c"isdigit", c"isalpha", c"isalnum", c"isspace", c"isupper", c"islower", c"isdecimal", c"isnumeric"];

/// For each character below 256, what CPython's own tests say of it.
pub fn character_classes() -> Address {
    static TABLE: Global<OnceCell<[u8; 256]>> = Global::new(OnceCell::new());
    Address::of(TABLE.get_or_init(|| {
        let tests = CLASSES.map(|name| crate::types::str().lookup(Owned::name(name)));
        characters().map(|character| {
            let holds = |test: Option<Object>| {
                test.and_then(|test| test.call(&[character])).is_some_and(|result| *result == Object::bool(true))
            };
            tests.iter().enumerate().map(|(bit, &test)| u8::from(holds(test)) << bit).sum()
        })
    }))
}

/// `left + right`, in place if this was the only reference to `left`.
pub extern "C" fn append(left: Owned, right: Object) -> crate::Raises {
    let is_unseen =
        left.references() == 1 && left.read::<isize>(STR_HASH) == -1 && !is_interned(*left) && *left != right;
    if is_unseen && is_ascii(*left) && is_ascii(right) && len(*left) > 1 {
        let (old, new) = (len(*left), len(*left) + len(right));
        if let Some(longer) = api::PyObject_Realloc(*left, STR_ASCII_DATA as usize + new + 1) {
            left.leak();
            let end = Address(longer.address().offset(STR_ASCII_DATA).0 + old);
            copy_short(data(right), end);
            Address(end.0 + len(right)).write(0, 0u8);
            longer.write(STR_LENGTH, new);
            return Some(longer.adopt());
        }
    }
    // A str that is appended to itself must not move.
    let _kept = (*left == right).then(|| right.own());
    let mut result = Some(left);
    api::PyUnicode_Append(&mut result, right);
    result
}

/// The digits of an int, as `str` gives them.
pub extern "C" fn of_int(value: i64) -> Owned {
    let (mut digits, mut start, mut rest) = ([b'-'; 20], 20, value.unsigned_abs());
    while start == digits.len() || rest > 0 {
        start -= 1;
        (digits[start], rest) = (b'0' + (rest % 10) as u8, rest / 10);
    }
    from_ascii(&digits[start - usize::from(value < 0)..])
}

/// Joins strs of one byte a character, unless the result could be one that CPython does not make anew.
#[inline(always)]
fn join_narrow(separator: &[u8], parts: &[Object]) -> Option<Owned> {
    let (first, rest) = parts.split_first()?;
    let (mut total, mut longest, mut is_all_ascii) = (separator.len().checked_mul(rest.len())?, 0, true);
    for &part in parts {
        narrow(part)?;
        (total, longest) = (total.checked_add(len(part))?, longest.max(len(part)));
        is_all_ascii &= is_ascii(part);
    }
    let text = match total {
        _ if total == longest => return None,
        ..=1 => return None,
        2..=64 if is_all_ascii => pools::blank_text(total),
        _ => api::quietly(api::PyUnicode_New(total.min(isize::MAX as usize), if is_all_ascii { 127 } else { 255 }))?,
    };
    let put = |place: Address, bytes: &[u8]| {
        copy_short(bytes, place);
        Address(place.0 + bytes.len())
    };
    let bytes = |part: Object| start(part).slice(len(part));
    rest.iter().fold(put(start(*text), bytes(*first)), |place, &part| put(put(place, separator), bytes(part)));
    Some(text)
}

/// The same for the parts of an f-string.
#[inline(always)]
pub(crate) fn join_parts(parts: Args, count: usize) -> Option<Owned> {
    join_narrow(&[], parts.take(count))
}

pub(crate) extern "C" fn join(separator: Object, list_or_tuple: Option<Object>) -> Option<Owned> {
    match (ascii(separator)?, sequences::items(list_or_tuple?)) {
        ([], parts) => join_narrow(&[], parts),
        (separator, parts) => join_narrow(separator, parts),
    }
}

/// Where `parse_int` gives up.
pub const NOT_PARSED: i64 = -1;

/// The value of up to 18 ASCII digits.
pub extern "C" fn parse_int(text: Object) -> i64 {
    let digits = data(text);
    if !is_ascii(text) || !(1..=18).contains(&digits.len()) || !digits.iter().all(u8::is_ascii_digit) {
        return NOT_PARSED;
    }
    digits.iter().fold(0, |value, digit| value * 10 + i64::from(digit - b'0'))
}

/// The value of a plain decimal number, correctly rounded as CPython's is, or of an infinity. Otherwise NaN.
pub extern "C" fn parse_float(text: Object) -> f64 {
    ascii(text).and_then(|bytes| str::from_utf8(bytes).ok()?.parse().ok()).unwrap_or(f64::NAN)
}

/// Whether this is ASCII text that neither `int` nor `float` accepts, for a simple reason: it is
/// blank, or has a character that is in no number, infinity or NaN.
pub extern "C" fn is_no_number(text: Object) -> u64 {
    let may_be_in_number = |byte: &u8| byte.is_ascii_digit() || is_space(*byte) || b"+-._einfatyEINFATY".contains(byte);
    ascii(text)
        .is_some_and(|bytes| bytes.iter().all(|&byte| is_space(byte)) || !bytes.iter().all(may_be_in_number))
        .into()
}
