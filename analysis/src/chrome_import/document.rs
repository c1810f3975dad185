//! Streams a file's events, one at a time, and keeps the few fields around them that matter.
//!
//! A file is an object with the array `traceEvents`, or that array alone. The lone array need not be closed, so that a
//! program can go on appending to it until it dies.

use super::event::whole_number;
use serde::de::{
    self, Deserialize, DeserializeSeed, Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor,
};
use serde_json::Value as Json;
use serde_json::value::RawValue;
use std::fmt;
use std::io::{self, BufRead, BufReader, Read};

pub const NOT_A_TRACE: &str = "it is not a Chrome trace but JSON of another kind, with no `traceEvents` and no array of \
     events that have a `ph`; give the file that `export_chrome_trace` or another profiler wrote";

/// A field that the file lacks is empty or 0.
#[derive(Default)]
pub struct Header {
    pub host: String,
    pub rank: String,
    /// The UTC from which the events' times count.
    pub base_time_ns: i64,
    pub devices: Vec<Json>,
    pub samples: u64,
    pub has_system_events: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Ending {
    Whole,
    /// A lone array stops in the middle of an event.
    InsideEvent,
}

type TakeEvent<'a> = &'a mut dyn FnMut(&str) -> Result<(), String>;

struct Document<'a> {
    take: TakeEvent<'a>,
    header: Header,
    is_lone_array: bool,
    has_events: bool,
    ending: Ending,
    /// Why `take` stopped the reading.
    failure: Option<String>,
}

/// The array of events.
struct Events<'d, 'a>(&'d mut Document<'a>);

/// One item of that array.
struct Item<'d, 'a>(&'d mut Document<'a>);

impl<'de> Visitor<'de> for &mut Document<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("an object or an array")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, items: A) -> Result<(), A::Error> {
        self.is_lone_array = true;
        Events(self).visit_seq(items)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut fields: A) -> Result<(), A::Error> {
        while let Some(key) = fields.next_key::<String>()? {
            let header = &mut self.header;
            match key.as_str() {
                "traceEvents" => fields.next_value_seed(Events(self))?,
                "host_name" => header.host = fields.next_value::<Json>()?.as_str().unwrap_or_default().into(),
                "distributedInfo" => {
                    let rank = whole_number(&fields.next_value::<Json>()?["rank"]);
                    header.rank = rank.map(|rank| rank.to_string()).unwrap_or_default();
                }
                "baseTimeNanoseconds" => {
                    let base = whole_number(&fields.next_value()?);
                    header.base_time_ns = base.and_then(|base| base.try_into().ok()).unwrap_or(0);
                }
                "deviceProperties" => {
                    if let Json::Array(devices) = fields.next_value()? {
                        header.devices = devices;
                    }
                }
                // The items have no size, so this vector takes no memory.
                "samples" => {
                    header.samples =
                        fields.next_value::<Option<Vec<IgnoredAny>>>()?.map_or(0, |all| all.len() as u64)
                }
                _ => {
                    header.has_system_events |= key == "systemTraceEvents";
                    fields.next_value::<IgnoredAny>()?;
                }
            }
        }
        Ok(())
    }
}

impl<'de> DeserializeSeed<'de> for Events<'_, '_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, json: D) -> Result<(), D::Error> {
        json.deserialize_seq(self)
    }
}

impl<'de> Visitor<'de> for Events<'_, '_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("an array of events")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<(), A::Error> {
        self.0.has_events = true;
        while items.next_element_seed(Item(self.0))?.is_some() {}
        Ok(())
    }
}

impl<'de> DeserializeSeed<'de> for Item<'_, '_> {
    type Value = ();

    /// The event is taken as text, so that one with fields of the wrong type does not stop the rest.
    fn deserialize<D: Deserializer<'de>>(self, json: D) -> Result<(), D::Error> {
        let event =
            Box::<RawValue>::deserialize(json).inspect_err(|_| self.0.ending = Ending::InsideEvent)?;
        (self.0.take)(event.get()).map_err(|why| de::Error::custom(self.0.failure.insert(why)))
    }
}

/// Tells `progress` how many bytes have been read.
struct Counted<'a, R> {
    inner: R,
    bytes: u64,
    progress: &'a dyn Fn(u64),
}

impl<R: Read> Read for Counted<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.inner.read(buffer)?;
        self.bytes += length as u64;
        (self.progress)(self.bytes);
        Ok(length)
    }
}

/// Gives `take` the text of each event. An error says what is wrong with the file, and what to do.
pub fn read(file: impl Read, progress: &dyn Fn(u64), take: TakeEvent) -> Result<(Header, Ending), String> {
    const BOM: &[u8] = "\u{feff}".as_bytes();
    let mut file = BufReader::with_capacity(1 << 18, Counted { inner: file, bytes: 0, progress });
    if file.fill_buf().map_err(|error| error.to_string())?.starts_with(BOM) {
        file.consume(BOM.len());
    }
    let mut document = Document {
        take,
        header: Header::default(),
        is_lone_array: false,
        has_events: false,
        ending: Ending::Whole,
        failure: None,
    };
    let mut json = serde_json::Deserializer::from_reader(file);
    match json.deserialize_any(&mut document) {
        Ok(()) if !document.has_events => return Err(NOT_A_TRACE.into()),
        Ok(()) => json.end().map_err(|error| {
            format!(
                "more follows the end of its JSON, at line {}; put each trace in a file of its own",
                error.line()
            )
        })?,
        Err(error) if error.is_eof() && document.is_lone_array => {}
        Err(error) => return Err(document.failure.unwrap_or_else(|| explain(&error))),
    }
    Ok((document.header, document.ending))
}

fn explain(error: &serde_json::Error) -> String {
    use serde_json::error::Category;
    match error.classify() {
        Category::Io => error.to_string(),
        Category::Eof => format!(
            "it is cut short, at line {}; copy it again, or let the profiler finish writing it",
            error.line()
        ),
        Category::Syntax => {
            format!("it is not valid JSON in UTF-8: {error}; correct that place, or export it again")
        }
        Category::Data => format!(
            "it is not a Chrome trace but JSON of another kind: {error}; give the file that the profiler wrote"
        ),
    }
}
