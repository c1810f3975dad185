//! What a program says of an event, and how that becomes a name slot and arguments.

use super::generated::*;
use super::message::Message;
use super::{payload, registry};
use crate::clock;
use crate::ranges::{self, Annotation, Domain, Prepared};
use crate::thread::{Handle, NameDetails, Names, Ring, Scratch};
use std::ffi::c_char;
use trace_ringbuf::{ArgWriter, Args, MAX_NAME, Value};
use trace_vocabulary::{Api, ArgKey, LossCause};

/// The fields of an event's attributes that make up its name, and whether it has a payload too.
#[derive(Clone, Copy, Default)]
pub struct Style {
    category: u32,
    color_type: u32,
    color: u32,
    payload_type: i32,
    message_type: u32,
    message: usize,
}

impl Style {
    #[inline(always)]
    pub fn of(attributes: &nvtxEventAttributes_t) -> Self {
        Self {
            category: attributes.category,
            color_type: attributes.colorType as u32,
            color: attributes.color,
            payload_type: attributes.payloadType,
            message_type: attributes.messageType as u32,
            // SAFETY: every member of the union is a pointer.
            message: unsafe { attributes.message.ascii } as usize,
        }
    }

    #[inline(always)]
    pub fn narrow(text: *const c_char) -> Self {
        Self { message_type: NVTX_MESSAGE_TYPE_ASCII, message: text as usize, ..Self::default() }
    }

    /// The slot of an event with no payload, if its name was used lately.
    ///
    /// # Safety
    /// Its message must be valid for its type.
    #[inline(always)]
    pub unsafe fn recall(&self, domain: Domain, names: &Names) -> Option<u16> {
        match (self.payload_type, self.message_type) {
            (0, NVTX_MESSAGE_TYPE_REGISTERED) => names.recall_constant(self.handle(domain)),
            // SAFETY: the caller vouches for the string.
            (0, NVTX_MESSAGE_TYPE_ASCII) => unsafe { names.recall_text(self.handle(domain)) },
            _ => None,
        }
    }

    #[inline(always)]
    fn handle(&self, domain: Domain) -> Handle {
        let color = u64::from(self.color_type) | u64::from(self.color) << 32;
        let kinds =
            u64::from(self.category) << 32 | u64::from(self.message_type as u8) << 16 | domain.lane() as u64;
        Handle { address: self.message, variant: [kinds, color] }
    }
}

/// An event, in whichever form the program gave it. Its pointers are valid while it exists.
#[derive(Clone, Copy)]
pub struct NvtxEvent<'a> {
    domain: Domain,
    style: Style,
    /// The bits of a payload that is one number.
    number: u64,
    payloads: &'a [nvtxPayloadData_t],
}

impl<'a> NvtxEvent<'a> {
    /// # Safety
    /// `text` must be null or a C string.
    pub unsafe fn narrow(text: *const c_char) -> Self {
        Self { domain: Domain::DEFAULT, style: Style::narrow(text), number: 0, payloads: &[] }
    }

    /// # Safety
    /// `text` must be null or a terminated wide string.
    pub unsafe fn wide(text: *const u32) -> Self {
        let style =
            Style { message_type: NVTX_MESSAGE_TYPE_UNICODE, message: text as usize, ..Style::default() };
        Self { domain: Domain::DEFAULT, style, number: 0, payloads: &[] }
    }

    /// # Safety
    /// `attributes` must be null or valid, with all that it points to.
    pub unsafe fn of_attributes(domain: Domain, attributes: *const nvtxEventAttributes_t) -> Self {
        // SAFETY: the caller vouches for the attributes, and so for the payloads that they list.
        unsafe {
            let attributes = attributes.as_ref().copied().unwrap_or_default();
            let (style, number) = (Style::of(&attributes), attributes.payload.ullValue);
            // With this type, the number is the address of a list, and the reserved field is its length.
            let count =
                if style.payload_type == NVTX_PAYLOAD_TYPE_EXT { attributes.reserved0.max(0) } else { 0 };
            Self { style, number, ..Self::of_payloads(domain, number as _, count as usize) }
        }
    }

    /// # Safety
    /// `list` must be null or `count` valid payloads.
    pub unsafe fn of_payloads(domain: Domain, list: *const nvtxPayloadData_t, count: usize) -> Self {
        let payloads = if list.is_null() || count == 0 {
            &[]
        } else {
            // SAFETY: the caller vouches for the list.
            unsafe { std::slice::from_raw_parts(list, count) }
        };
        Self { domain, style: Style::default(), number: 0, payloads }
    }

    fn number_payload(&self) -> Option<Value<'static>> {
        let bits = self.number;
        Some(match self.style.payload_type as u32 {
            NVTX_PAYLOAD_TYPE_UNSIGNED_INT64 => Value::Unsigned(bits),
            NVTX_PAYLOAD_TYPE_INT64 => Value::Signed(bits as i64),
            NVTX_PAYLOAD_TYPE_DOUBLE => Value::Float(f64::from_bits(bits)),
            NVTX_PAYLOAD_TYPE_UNSIGNED_INT32 => Value::Unsigned((bits as u32).into()),
            NVTX_PAYLOAD_TYPE_INT32 => Value::Signed((bits as i32).into()),
            NVTX_PAYLOAD_TYPE_FLOAT => Value::Float(f32::from_bits(bits as u32).into()),
            _ => return None,
        })
    }

    /// Its arguments. A payload can also set its category, its colour and its message, so those come back too.
    pub fn arguments<'s>(
        &self,
        ring: &mut Ring,
        names: &mut Names,
        buffer: &'s mut [u64],
    ) -> (Args<'s>, Style, Option<&'a [u8]>) {
        let (mut writer, mut style) = (ArgWriter::new(buffer), Style { payload_type: 0, ..self.style });
        if let Some(value) = self.number_payload() {
            writer.put(ArgKey::Payload, value);
        }
        let introduce = &mut |string| names.introduce_text(ring, string);
        // SAFETY: the constructors require the payloads to be valid.
        let found = unsafe { payload::read(self.domain, self.payloads, &mut writer, introduce) };
        style.category = found.category.unwrap_or(style.category);
        if let Some(color) = found.color {
            (style.color_type, style.color) = (NVTX_COLOR_ARGB, color);
        }
        if writer.shortened() || found.shortened {
            ring.count_lost(LossCause::Shortened, Api::Nvtx, clock::now());
        }
        (writer.finish(), style, found.message)
    }
}

impl Annotation for NvtxEvent<'_> {
    const API: Api = Api::Nvtx;

    fn domain(&self) -> Domain {
        self.domain
    }

    fn prepare<'s>(
        &self,
        ring: &mut Ring,
        names: &mut Names,
        scratch: &'s mut Scratch,
    ) -> Option<Prepared<'s>> {
        let (args, style, message) = self.arguments(ring, names, &mut scratch.args);
        // SAFETY: the constructors require the message to be valid.
        if let Some(slot) = unsafe { style.recall(self.domain, names) }.filter(|_| message.is_none()) {
            return Some(Prepared { slot, args, is_trigger: false });
        }
        // SAFETY: as above.
        let text = message.unwrap_or_else(|| unsafe {
            Message::new(style.message_type, style.message).text(&mut scratch.text)
        });
        let (text, handle) = (&text[..text.len().min(MAX_NAME)], style.handle(self.domain));

        let mut words = [0; 48];
        let mut shared = ArgWriter::new(&mut words);
        if style.category != 0 {
            shared.put(ArgKey::Category, Value::Unsigned(style.category.into()));
            if let Some(name) = registry::category_name(self.domain, style.category) {
                shared.put(ArgKey::CategoryName, Value::Text(name));
            }
        }
        if style.color_type == NVTX_COLOR_ARGB {
            shared.put(ArgKey::Color, Value::Unsigned(style.color.into()));
        }
        let (lane, domain) = (self.domain.lane() as u16, self.domain.name());
        let slot = names.slot(
            ring,
            text,
            handle.variant,
            NameDetails { api: Api::Nvtx, lane, domain, args: shared.finish() },
        )?;

        let is_trigger = ranges::is_trigger(ring, text);
        // A wide name that was cut stops up to three bytes short of the limit.
        if text.len() + 4 > MAX_NAME {
            ring.count_lost(LossCause::Shortened, Api::Nvtx, clock::now());
        } else if !is_trigger && !self.domain.is_left_out() && message.is_none() {
            match style.message_type {
                NVTX_MESSAGE_TYPE_ASCII => names.remember(handle, slot, Some(text)),
                NVTX_MESSAGE_TYPE_REGISTERED => names.remember(handle, slot, None),
                _ => {}
            }
        }
        Some(Prepared { slot, args, is_trigger })
    }
}
