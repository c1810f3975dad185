//! What a program says of an event, and how that becomes a name slot and arguments.

use super::payload::{self, Payload};
use super::registry;
use crate::intern::Interned;
use crate::names::{About, Handle, Names};
use crate::thread::{Ring, Scratch};
use crate::{settings, sys};
use std::ffi::c_char;
use trace_protocol::digest;
use trace_ringbuf::{ArgWriter, Args, LANES, MAX_NAME, Value};
use trace_vocabulary::{Api, ArgKey, LossCause};

const NARROW: i32 = 1;
const WIDE: i32 = 2;
const REGISTERED: i32 = 3;
const EXTENDED_PAYLOAD: i32 = 0xdfbd_0009_u32 as i32;

/// A domain's handle, which is the number of its lane, so that no handle is ever dereferenced.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Domain(pub usize);

impl Domain {
    pub const DEFAULT: Self = Self(0);

    #[inline(always)]
    pub fn lane(self) -> usize {
        self.0 % LANES
    }
}

/// `nvtxEventAttributes_v2`.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Attributes {
    version: u16,
    size: u16,
    category: u32,
    color_type: i32,
    color: u32,
    payload_type: i32,
    payload_count: i32,
    payload: u64,
    message_type: i32,
    message: usize,
}

impl Attributes {
    /// The slot of an event with no payload, if its name was used lately.
    ///
    /// # Safety
    /// Its message must be valid for its type.
    #[inline(always)]
    pub unsafe fn recall(&self, domain: Domain, names: &Names) -> Option<u16> {
        match (self.payload_type, self.message_type) {
            (0, REGISTERED) => names.recall_constant(self.handle(domain)),
            // SAFETY: the caller vouches for the string.
            (0, NARROW) => unsafe { names.recall_text(self.handle(domain)) },
            _ => None,
        }
    }

    #[inline(always)]
    pub fn is_registered(&self) -> bool {
        self.message_type == REGISTERED
    }

    #[inline(always)]
    pub fn narrow(text: *const c_char) -> Self {
        Self { message_type: NARROW, message: text as usize, ..Self::default() }
    }

    #[inline(always)]
    fn handle(&self, domain: Domain) -> Handle {
        let style = u64::from(self.color_type as u32) | u64::from(self.color) << 32;
        let kinds =
            u64::from(self.category) << 32 | u64::from(self.message_type as u8) << 16 | domain.lane() as u64;
        Handle { address: self.message, variant: [kinds, style] }
    }
}

#[derive(Clone, Copy)]
pub enum Name {
    Narrow(*const c_char),
    Wide(*const u32),
    Registered(Interned),
}

impl Name {
    pub fn new(message_type: i32, message: usize) -> Self {
        match message_type {
            NARROW => Self::Narrow(message as _),
            WIDE => Self::Wide(message as _),
            REGISTERED => Self::Registered(Interned(u32::try_from(message).unwrap_or(0))),
            _ => Self::Registered(Interned(0)),
        }
    }

    /// Its bytes, up to the limit on names. Null is the empty name.
    ///
    /// # Safety
    /// A pointer must be null or a terminated string that outlives the result.
    pub unsafe fn text(self, scratch: &mut [u8]) -> &[u8] {
        // SAFETY: neither read passes the terminator.
        unsafe {
            match self {
                Self::Narrow(text) if !text.is_null() => {
                    std::slice::from_raw_parts(text.cast(), sys::strnlen(text, MAX_NAME))
                }
                Self::Wide(text) if !text.is_null() => utf8((0..).map(|place| *text.add(place)), scratch),
                Self::Registered(string) => string.text(),
                _ => &[],
            }
        }
    }
}

/// Encodes code points, up to the first 0, for as long as they fit.
pub fn utf8(points: impl Iterator<Item = u32>, buffer: &mut [u8]) -> &[u8] {
    let mut length = 0;
    for point in points.take_while(|&point| point != 0) {
        let letter = char::from_u32(point).unwrap_or(char::REPLACEMENT_CHARACTER);
        let Some(room) = buffer.get_mut(length..length + letter.len_utf8()) else { break };
        length += letter.encode_utf8(room).len();
    }
    &buffer[..length]
}

/// An event that is ready to be written.
pub struct Prepared<'a> {
    pub slot: u16,
    pub args: Args<'a>,
    /// It has the name of the range that opens a capture window.
    pub is_trigger: bool,
}

/// An event, in whichever form the program gave it. Its pointers are valid while it exists.
#[derive(Clone, Copy)]
pub struct Given<'a> {
    pub domain: Domain,
    attributes: Attributes,
    payloads: &'a [Payload],
}

impl<'a> Given<'a> {
    /// # Safety
    /// The name must be as [`Name::text`] requires.
    pub unsafe fn named(name: Name) -> Self {
        let (message_type, message) = match name {
            Name::Narrow(text) => (NARROW, text as usize),
            Name::Wide(text) => (WIDE, text as usize),
            Name::Registered(string) => (REGISTERED, string.0 as usize),
        };
        Self {
            domain: Domain::DEFAULT,
            attributes: Attributes { message_type, message, ..Attributes::default() },
            payloads: &[],
        }
    }

    /// # Safety
    /// `attributes` must be null or valid, with all that it points to.
    pub unsafe fn attributes(domain: Domain, attributes: *const Attributes) -> Self {
        // SAFETY: the caller vouches for the attributes, and so for the payloads that they list.
        unsafe {
            let attributes = attributes.as_ref().copied().unwrap_or_default();
            let count =
                if attributes.payload_type == EXTENDED_PAYLOAD { attributes.payload_count.max(0) } else { 0 };
            Self { attributes, ..Self::payloads(domain, attributes.payload as _, count as usize) }
        }
    }

    /// # Safety
    /// `list` must be null or `count` valid payloads.
    pub unsafe fn payloads(domain: Domain, list: *const Payload, count: usize) -> Self {
        let payloads = if list.is_null() || count == 0 {
            &[]
        } else {
            // SAFETY: the caller vouches for the list.
            unsafe { std::slice::from_raw_parts(list, count) }
        };
        Self { domain, attributes: Attributes::default(), payloads }
    }

    /// Its arguments, with its attributes as any payload has changed them.
    pub fn arguments<'s>(
        &self,
        ring: &Ring,
        buffer: &'s mut [u64],
    ) -> (Args<'s>, Attributes, Option<&'a [u8]>) {
        let (mut writer, mut attributes) = (ArgWriter::new(buffer), self.attributes);
        let bits = attributes.payload;
        let value = match attributes.payload_type {
            1 => Some(Value::Unsigned(bits)),
            2 => Some(Value::Signed(bits as i64)),
            3 => Some(Value::Float(f64::from_bits(bits))),
            4 => Some(Value::Unsigned((bits as u32).into())),
            5 => Some(Value::Signed((bits as i32).into())),
            6 => Some(Value::Float(f32::from_bits(bits as u32).into())),
            _ => None,
        };
        value.inspect(|&value| writer.put(ArgKey::Payload, value));
        // SAFETY: the constructors require the payloads to be valid.
        let found = unsafe { payload::read(self.domain, self.payloads, &mut writer) };
        attributes.category = found.category.unwrap_or(attributes.category);
        found.color.inspect(|&color| (attributes.color_type, attributes.color) = (1, color));
        if writer.shortened() || found.shortened {
            ring.count(LossCause::Shortened, Api::Nvtx, settings::now());
        }
        (writer.finish(), attributes, found.message)
    }

    /// `None` when the name had to be sent and the ring was full.
    pub fn prepare<'s>(
        &self,
        ring: &mut Ring,
        names: &mut Names,
        scratch: &'s mut Scratch,
    ) -> Option<Prepared<'s>> {
        let (args, attributes, message) = self.arguments(ring, &mut scratch.args);
        let bare = Attributes { payload_type: 0, ..attributes };
        // SAFETY: the constructors require the message to be valid.
        if let Some(slot) = unsafe { bare.recall(self.domain, names) }.filter(|_| message.is_none()) {
            return Some(Prepared { slot, args, is_trigger: false });
        }
        // SAFETY: as above.
        let text = message
            .unwrap_or_else(|| unsafe { Name::new(bare.message_type, bare.message).text(&mut scratch.text) });
        let (text, handle) = (&text[..text.len().min(MAX_NAME)], bare.handle(self.domain));

        let mut words = [0; 48];
        let mut shared = ArgWriter::new(&mut words);
        if bare.category != 0 {
            shared.put(ArgKey::Category, Value::Unsigned(bare.category.into()));
            registry::category(self.domain, bare.category)
                .inspect(|name| shared.put(ArgKey::CategoryName, Value::Text(name)));
        }
        if bare.color_type == 1 {
            shared.put(ArgKey::Color, Value::Unsigned(bare.color.into()));
        }
        let about = About {
            lane: self.domain.lane() as u16,
            domain: registry::domain_name(self.domain),
            args: shared.finish(),
        };
        let slot = names.slot(ring, text, handle.variant, about)?;
        let is_trigger = ring.session.trigger != 0 && ring.session.trigger == digest(text);
        match (bare.message_type, message) {
            _ if text.len() + 4 > MAX_NAME => ring.count(LossCause::Shortened, Api::Nvtx, settings::now()),
            // The hot path asks nothing more of a name that it finds.
            _ if is_trigger || registry::is_left_out(self.domain) => {}
            (NARROW, None) => names.remember(handle, slot, Some(text)),
            (REGISTERED, None) => names.remember(handle, slot, None),
            _ => {}
        }
        Some(Prepared { slot, args, is_trigger })
    }
}
