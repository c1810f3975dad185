//! Typed arguments, packed into words.

use crate::Corrupt;
use crate::record::{Fields, put_bytes};
use trace_vocabulary::ArgKey;

/// The most arguments that one event carries.
pub const MAX_ARGS: usize = 255;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ArgName<'a> {
    Known(ArgKey),
    Given(&'a [u8]),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Value<'a> {
    Unsigned(u64),
    Signed(i64),
    Float(f64),
    Text(&'a [u8]),
    /// The id of a [`Message::Text`](crate::Message::Text) that came earlier in the same ring.
    KnownText(u32),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Arg<'a> {
    pub name: ArgName<'a>,
    /// 0 for a lone value, or the value's place in a list, from 1.
    pub item: u8,
    pub value: Value<'a>,
}

const GIVEN: u64 = 0xff;

/// Packs arguments into a buffer of the caller's, leaving out those that do not fit.
pub struct ArgWriter<'a> {
    words: &'a mut [u64],
    used: usize,
    count: usize,
    shortened: bool,
}

impl<'a> ArgWriter<'a> {
    pub fn new(words: &'a mut [u64]) -> Self {
        Self { words, used: 0, count: 0, shortened: false }
    }

    #[inline(always)]
    pub fn put(&mut self, key: ArgKey, value: Value) {
        self.push(Arg { name: ArgName::Known(key), item: 0, value });
    }

    #[inline(always)]
    pub fn put_list(&mut self, key: ArgKey, values: impl IntoIterator<Item = u64>) {
        for (item, value) in (1..=u8::MAX).zip(values) {
            self.push(Arg { name: ArgName::Known(key), item, value: Value::Unsigned(value) });
        }
    }

    #[inline(always)]
    pub fn push(&mut self, arg: Arg) {
        let mut end = self.used;
        let mut put = |word| {
            if let Some(cell) = self.words.get_mut(end) {
                *cell = word;
            }
            end += 1;
        };
        let (kind, bits) = match arg.value {
            Value::Unsigned(value) => (0, value),
            Value::Signed(value) => (1, value as u64),
            Value::Float(value) => (2, value.to_bits()),
            Value::Text(_) => (3, 0),
            Value::KnownText(id) => (4, id.into()),
        };
        let key = match arg.name {
            ArgName::Known(key) => key as u64,
            ArgName::Given(_) => GIVEN,
        };
        put(kind | key << 8 | u64::from(arg.item) << 16);
        if let ArgName::Given(name) = arg.name {
            put_bytes(name, &mut put);
        }
        match arg.value {
            Value::Text(text) => put_bytes(text, &mut put),
            _ => put(bits),
        }
        if end <= self.words.len() && self.count < MAX_ARGS {
            (self.used, self.count) = (end, self.count + 1);
        } else {
            self.shortened = true;
        }
    }

    /// Whether an argument was left out.
    pub fn shortened(&self) -> bool {
        self.shortened
    }

    pub fn finish(self) -> Args<'a> {
        Args(&self.words[..self.used])
    }
}

/// Packed arguments.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Args<'a>(pub(crate) &'a [u64]);

impl<'a> Args<'a> {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The arguments. Stop at the first error.
    pub fn iter(self) -> impl Iterator<Item = Result<Arg<'a>, Corrupt>> {
        let mut fields = Fields(self.0);
        std::iter::from_fn(move || (!fields.0.is_empty()).then(|| read_arg(&mut fields))).take(MAX_ARGS)
    }
}

#[inline]
fn read_arg<'a>(fields: &mut Fields<'a>) -> Result<Arg<'a>, Corrupt> {
    let head = fields.word()?;
    let name = match head >> 8 & 0xff {
        GIVEN => ArgName::Given(fields.bytes()?),
        key => {
            ArgName::Known(*ArgKey::ALL.get(key as usize).ok_or(Corrupt("an argument has an unknown name"))?)
        }
    };
    let value = match head & 0xff {
        0 => Value::Unsigned(fields.word()?),
        1 => Value::Signed(fields.word()? as i64),
        2 => Value::Float(f64::from_bits(fields.word()?)),
        3 => Value::Text(fields.bytes()?),
        4 => Value::KnownText(fields.word()? as u32),
        _ => return Err(Corrupt("an argument has an unknown type")),
    };
    Ok(Arg { name, item: (head >> 16) as u8, value })
}
