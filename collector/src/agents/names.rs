//! Turns the names and arguments in a ring into the file's.

use super::context::Context;
use crate::output::{Catalog, SubscriptionMask};
use crate::symbols::demangle;
use rustc_hash::FxHashMap;
use trace_format::{Arg, CatalogWriter, Class, LabelId, TextId, Value};
use trace_ringbuf::{self as ring, ArgName, Args, Corrupt, KNOWN_TEXTS, LANES, NAME_SLOTS};
use trace_vocabulary::{Api, ArgKey};

const NO_NAME: Corrupt = Corrupt("a record uses a name that was never sent");

/// Appends a record's arguments to `out`.
pub fn convert_args(args: Args, slots: &Slots, context: &Context, out: &mut Vec<Arg>) -> Result<(), Corrupt> {
    let text_id = |text: &str| context.sink.catalog.with(|catalog| catalog.program_text(text));
    for arg in args.iter() {
        let ring::Arg { name, item, value } = arg?;
        let value = match (name, value) {
            (ArgName::Known(ArgKey::Correlation), ring::Value::Unsigned(id)) => {
                out.push(Arg::correlation(id));
                continue;
            }
            (ArgName::Known(ArgKey::Color), ring::Value::Unsigned(argb)) => {
                Value::Text(text_id(&format!("#{argb:08x}")))
            }
            (_, ring::Value::Unsigned(value)) => Value::Unsigned(value),
            (_, ring::Value::Signed(value)) => Value::Signed(value),
            (_, ring::Value::Float(value)) => Value::Float(value),
            (_, ring::Value::Text(text)) => Value::Text(text_id(&String::from_utf8_lossy(text))),
            (_, ring::Value::KnownText(id)) => Value::Text(*slots.texts.get(&id).ok_or(NO_NAME)?),
        };
        let key = match name {
            ArgName::Known(key) => context.keys[key as usize],
            ArgName::Given(name) => text_id(&String::from_utf8_lossy(name)),
        };
        out.push(Arg { item, ..Arg::new(key, value) });
    }
    Ok(())
}

/// What a slot holds.
pub struct SlotName {
    /// The source of the ranges and marks that have this name.
    pub api: Api,
    pub lane: usize,
    pub domain: String,
    pub topics: SubscriptionMask,
    text: String,
    args: Vec<Arg>,
    /// The label that was last made of it.
    label: Option<(Class, LabelId)>,
}

impl SlotName {
    pub fn is_poll(&self) -> bool {
        self.api.row().is_poll(&self.text)
    }

    pub fn label(&mut self, class: Class, catalog: &Catalog) -> LabelId {
        let known = self.label.filter(|&(made_for, _)| made_for == class).map(|(_, label)| label);
        let label = known.unwrap_or_else(|| {
            let demangled = (class == Class::KERNEL).then(|| demangle(&self.text));
            catalog.with(|catalog| {
                catalog.program_label(
                    demangled.as_ref().unwrap_or(&self.text),
                    &self.domain,
                    class,
                    &self.args,
                )
            })
        });
        self.label.insert((class, label)).1
    }
}

/// A ring's name slots, and the registered strings that it has sent.
#[derive(Default)]
pub struct Slots {
    names: FxHashMap<u16, SlotName>,
    texts: FxHashMap<u32, TextId>,
}

impl Slots {
    pub fn fill(
        &mut self,
        api: Api,
        slot: u16,
        lane: u16,
        [domain, text]: [&[u8]; 2],
        args: Args,
        context: &mut Context,
    ) -> Result<(), Corrupt> {
        let (slot, lane) = (usize::from(slot), usize::from(lane));
        if slot >= NAME_SLOTS || lane >= LANES {
            return Err(Corrupt("a name's slot or lane is out of range"));
        }
        let [domain, text] = [domain, text].map(|bytes| String::from_utf8_lossy(bytes).into_owned());
        let topics = context.sink.notices.topics_of_range(&text, &domain);
        let mut name = SlotName { api, topics, lane, domain, text, args: Vec::new(), label: None };
        convert_args(args, self, context, &mut name.args)?;
        self.names.insert(slot as u16, name);
        Ok(())
    }

    pub fn add_text(&mut self, id: u32, text: &[u8], catalog: &Catalog) -> Result<(), Corrupt> {
        if id as usize >= KNOWN_TEXTS {
            return Err(Corrupt("a string's id is out of range"));
        }
        self.texts.insert(id, catalog.with(|catalog| catalog.program_text(&String::from_utf8_lossy(text))));
        Ok(())
    }

    /// Each label is made afresh on its next use. So a name that found the catalog full gets another chance.
    pub fn keep_ids(&mut self, catalog: &mut CatalogWriter) {
        for name in self.names.values_mut() {
            name.label = None;
            catalog.keep_args(&name.args);
        }
        self.texts.values().for_each(|&text| catalog.keep_text(text));
    }

    pub fn get(&mut self, slot: u16) -> Result<&mut SlotName, Corrupt> {
        self.names.get_mut(&slot).ok_or(NO_NAME)
    }
}
