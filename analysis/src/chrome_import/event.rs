//! One event's fields. Writers disagree on their types, so each stays as JSON text until it is asked for.

use serde::Deserialize;
use serde_json::Value as Json;
use serde_json::value::RawValue;
use std::borrow::Cow;
use trace_format::Nanos;

#[derive(Clone, Copy, Default, Deserialize)]
#[serde(transparent)]
pub struct Field<'a>(#[serde(borrow)] Option<&'a RawValue>);

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
pub struct Event<'a> {
    pub ph: Field<'a>,
    pub name: Field<'a>,
    pub cat: Field<'a>,
    pub pid: Field<'a>,
    pub tid: Field<'a>,
    pub ts: Field<'a>,
    pub dur: Field<'a>,
    pub id: Field<'a>,
    pub id2: Field<'a>,
    pub scope: Field<'a>,
    pub args: Field<'a>,
}

/// The arguments that the first pass needs.
#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
pub struct KeyArgs<'a> {
    /// Of the process or thread that a metadata event names.
    pub name: Field<'a>,
    pub correlation: Field<'a>,
    /// Of a HIP copy, in bytes.
    pub size: Field<'a>,
    #[serde(rename = "External id")]
    pub external_id: Field<'a>,
    #[serde(rename = "Fwd thread id")]
    pub forward_thread: Field<'a>,
}

/// An event's `id2`.
#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
pub struct ScopedId<'a> {
    pub local: Field<'a>,
    pub global: Field<'a>,
}

/// `None` for anything but an object. serde would fill a struct from an array too.
pub fn object<'a, T: Deserialize<'a>>(json: &'a str) -> Option<T> {
    json.starts_with('{').then(|| serde_json::from_str(json).ok())?
}

/// A number that is not negative, written as `7`, `7.0` or `"7"`. A file that a script has rewritten may have any of them.
pub fn whole_number(json: &Json) -> Option<u64> {
    let float = json.as_f64().filter(|float| float.fract() == 0.0 && (0.0..u64::MAX as f64).contains(float));
    json.as_u64().or(float.map(|float| float as u64)).or_else(|| json.as_str()?.parse().ok())
}

impl<'a> Field<'a> {
    pub fn is_present(self) -> bool {
        self.0.is_some()
    }

    /// Empty when it is absent or null.
    pub fn json(self) -> &'a str {
        self.0.map_or("", RawValue::get)
    }

    /// A string's contents, or any other value as it was written.
    pub fn text(self) -> Cow<'a, str> {
        let json = self.json();
        match json.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')) {
            // Half of a surrogate pair is no character, so such a string keeps its escapes.
            Some(inner) if inner.contains('\\') => {
                serde_json::from_str(json).map_or(inner.into(), Cow::Owned)
            }
            Some(inner) => inner.into(),
            None => json.into(),
        }
    }

    /// The same for an id, where `7`, `7.0` and `"7"` are one value.
    pub fn id(self) -> Cow<'a, str> {
        match self.json().strip_suffix(".0") {
            Some(whole) => whole.into(),
            None => self.text(),
        }
    }

    pub fn integer(self) -> Option<i64> {
        self.id().parse().ok()
    }

    /// Of a field that is in microseconds.
    pub fn nanoseconds(self) -> Option<i64> {
        nanoseconds(&self.text())
    }
}

/// Works on the digits, because a double is exact only to 250 ns at today's microseconds since 1970.
/// `None` for what is not a number, or is more than a trace can hold.
fn nanoseconds(microseconds: &str) -> Option<i64> {
    let (sign, number) = microseconds.strip_prefix('-').map_or((1, microseconds), |rest| (-1, rest));
    let (digits, exponent) = number.split_once(['e', 'E']).unwrap_or((number, "0"));
    let (whole, fraction) = digits.split_once('.').unwrap_or((digits, ""));
    let digits = || whole.bytes().chain(fraction.bytes());
    if whole.is_empty() || !digits().all(|digit| digit.is_ascii_digit()) {
        return None;
    }
    // One digit is kept past the nanoseconds, to round with.
    let kept = whole.len() as i64 + i64::from(exponent.parse::<i16>().ok()?) + 4;
    let mut tenths = 0_i128;
    for digit in digits().chain(std::iter::repeat(b'0')).take(kept.max(0) as usize) {
        tenths = tenths.checked_mul(10)?.checked_add((digit - b'0').into())?;
    }
    let rounded = i64::try_from(tenths.checked_add(5)? / 10).ok()?;
    (rounded as u64 <= Nanos::MAX.0).then_some(sign * rounded)
}

#[cfg(test)]
mod tests {
    use super::nanoseconds;

    #[test]
    fn microseconds_become_the_nearest_nanosecond() {
        for (text, expected) in [
            ("1700000000000000.001", 1_700_000_000_000_000_001),
            ("1.7000000000000001e+15", 1_700_000_000_000_000_100),
            ("4.96", 4960),
            ("0.30000000000000004", 300),
            ("2.9999999", 3000),
            ("5E-4", 1),
            ("1e-9", 0),
            ("-2", -2000),
        ] {
            assert_eq!(nanoseconds(text), Some(expected), "{text}");
        }
        for text in ["", "-", "1,5", "true", "0x10", "1e", "5e15", "1e400"] {
            assert_eq!(nanoseconds(text), None, "{text}");
        }
    }
}
