//! The commonest format specifications, and `round` to some decimals, with CPython's results.

use smallvec::SmallVec;

use crate::{Object, Owned, numbers, text, types};

const MAX_WIDTH: usize = 64;
const MAX_DECIMALS: u32 = 15;

/// `[[fill]align][+][0][width][,][.precision][type]`, for the types `d`, `f`, `x`, `X`, `b` and `s`.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Specification {
    fill: u8,
    /// One of `<>^=`, or zero for the default.
    align: u8,
    has_plus: bool,
    width: usize,
    has_commas: bool,
    decimals: Option<u32>,
    kind: u8,
}

impl Specification {
    pub fn parse(source: &str) -> Option<Self> {
        fn number(rest: &mut &str) -> Option<usize> {
            let digits = rest.bytes().take_while(u8::is_ascii_digit).count();
            let (number, after) = rest.split_at(digits);
            *rest = after;
            number.parse().ok().or((digits > 0).then_some(usize::MAX))
        }
        fn skip(rest: &mut &str, prefix: char) -> bool {
            rest.strip_prefix(prefix).map(|after| *rest = after).is_some()
        }
        let (fill, align, mut rest) = match *source.is_ascii().then_some(source.as_bytes())? {
            [fill, align @ (b'<' | b'>' | b'^'), ..] => (fill, align, &source[2..]),
            [align @ (b'<' | b'>' | b'^'), ..] => (b' ', align, &source[1..]),
            _ => (b' ', 0, source),
        };
        let (has_plus, has_zeros) = (skip(&mut rest, '+'), skip(&mut rest, '0'));
        let (width, has_commas) = (number(&mut rest).unwrap_or(0), skip(&mut rest, ','));
        let decimals = if skip(&mut rest, '.') { Some(u32::try_from(number(&mut rest)?).ok()?) } else { None };
        let kind = match *rest.as_bytes() {
            [] => 0,
            [kind @ (b'd' | b'f' | b'x' | b'X' | b'b' | b's')] => kind,
            _ => return None,
        };
        // Zeros take commas among them, and mix with an alignment in a way of their own.
        let is_simple = !(has_zeros && (has_commas || align != 0)) && !(has_commas && b"xXbs".contains(&kind));
        let (fill, align) = if has_zeros { (b'0', b'=') } else { (fill, align) };
        (is_simple && width <= MAX_WIDTH && decimals.is_none_or(|decimals| decimals <= MAX_DECIMALS)).then_some(Self {
            fill,
            align,
            has_plus,
            width,
            has_commas,
            decimals,
            kind,
        })
    }

    /// Gives null, with no exception, for what only CPython can format.
    pub extern "C" fn format(&self, value: Object) -> Option<Owned> {
        match value.ty() {
            class if class == types::int() => self.format_int(i64::try_from(numbers::value(value)?).ok()?),
            class if class == types::float() => self.format_float(value.float()),
            class if class == types::str() && matches!(self.kind, 0 | b's') => {
                let is_simple = !(self.has_plus || self.has_commas || self.align == b'=' || self.decimals.is_some());
                let bytes = text::ascii(value).filter(|_| is_simple)?;
                Some(if bytes.len() >= self.width { value.own() } else { self.pad(b"", bytes, b'<') })
            }
            _ => None,
        }
    }

    fn format_int(&self, value: i64) -> Option<Owned> {
        match (self.kind, self.decimals) {
            (b'f', _) => self.format_float(value as f64),
            (0 | b'd', None) => Some(self.digits::<10>(value < 0, value.unsigned_abs(), 0)),
            (b'x' | b'X', None) => Some(self.digits::<16>(value < 0, value.unsigned_abs(), 0)),
            (b'b', None) => Some(self.digits::<2>(value < 0, value.unsigned_abs(), 0)),
            _ => None,
        }
    }

    fn format_float(&self, value: f64) -> Option<Owned> {
        let decimals = (self.kind == b'f').then_some(self.decimals.unwrap_or(6))?;
        Some(self.digits::<10>(value.is_sign_negative(), scaled(value, decimals)?, decimals))
    }

    /// Writes a magnitude whose last digits are `decimals`.
    fn digits<const BASE: u64>(&self, is_negative: bool, mut magnitude: u64, decimals: u32) -> Owned {
        let symbols = if self.kind == b'X' { b"0123456789ABCDEF" } else { b"0123456789abcdef" };
        let (mut buffer, mut start, mut count) = ([0; 72], 72, 0);
        let mut put = |byte| {
            start -= 1;
            buffer[start] = byte;
        };
        while magnitude > 0 || count <= decimals {
            if count == decimals && decimals > 0 {
                put(b'.');
            } else if self.has_commas && count > decimals && (count - decimals).is_multiple_of(3) {
                put(b',');
            }
            put(symbols[(magnitude % BASE) as usize]);
            (magnitude, count) = (magnitude / BASE, count + 1);
        }
        let sign: &[u8] = if is_negative { b"-" } else { &b"+"[..self.has_plus.into()] };
        self.pad(sign, &buffer[start..], b'>')
    }

    fn pad(&self, sign: &[u8], body: &[u8], default: u8) -> Owned {
        let spare = self.width.saturating_sub(sign.len() + body.len());
        if spare + sign.len() == 0 {
            return text::from_ascii(body);
        }
        let (before, between) = match if self.align == 0 { default } else { self.align } {
            b'<' => (0, 0),
            b'^' => (spare / 2, 0),
            b'=' => (0, spare),
            _ => (spare, 0),
        };
        let mut all: SmallVec<u8, 80> = std::iter::repeat_n(self.fill, spare + sign.len() + body.len()).collect();
        all[before..][..sign.len()].copy_from_slice(sign);
        all[before + sign.len() + between..][..body.len()].copy_from_slice(body);
        text::from_ascii(&all)
    }
}

/// The magnitude of `value` times ten to this power, rounded exactly with ties to even, if that fits.
fn scaled(value: f64, decimals: u32) -> Option<u64> {
    let (exponent, fraction) = ((value.to_bits() >> 52 & 0x7ff) as u32, value.to_bits() & ((1 << 52) - 1));
    // The value is its 53 bits shifted right by this much. Past 120, it rounds to zero.
    let shift = 1075u32.checked_sub(exponent).filter(|&shift| shift > 0)?.min(120);
    let product = u128::from(fraction | 1 << 52) * u128::from(10u64.pow(decimals));
    u64::try_from((product + (1 << (shift - 1)) - 1 + (product >> shift & 1)) >> shift).ok()
}

/// `round(value, decimals)`, or NaN where that is not simple.
pub extern "C" fn round(value: f64, decimals: u64) -> f64 {
    let digits = (decimals <= MAX_DECIMALS.into()).then(|| scaled(value, decimals as u32)).flatten();
    // Both are exact as floats, so their quotient is the float nearest to the decimal number.
    let exact = digits.filter(|&digits| digits <= 1 << 53);
    exact.map_or(f64::NAN, |digits| (digits as f64 / 10u64.pow(decimals as u32) as f64).copysign(value))
}
