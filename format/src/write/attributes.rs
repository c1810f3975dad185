//! The attributes of a file, on their way into it.

use crate::entity::Entity;
use crate::limits;
use crate::model::{Arg, TextId, Value};
use crate::payload::{AttributeEntry, AttributesPayload};
use rustc_hash::FxHashMap;

/// An entry has at most `limits::ARGS` arguments of 16 bytes, so this many always fit in a frame.
const ENTRIES_PER_FRAME: usize = 2048;

#[derive(Default)]
pub struct AttributeTable {
    by_entity: FxHashMap<Entity, Vec<Arg>>,
    /// How many there are in all.
    count: usize,
    sources: Vec<Entity>,
    /// The entities whose attributes the present epoch has yet to write.
    due: Vec<Entity>,
}

impl AttributeTable {
    /// Adds an attribute, or replaces the one with the same key and item. False when a limit leaves no room for it.
    pub fn set(&mut self, entity: Entity, arg: Arg) -> bool {
        let known = self.by_entity.get_mut(&entity).map_or(&mut [][..], Vec::as_mut_slice);
        if let Some(same) = known.iter_mut().find(|known| (known.key, known.item) == (arg.key, arg.item)) {
            *same = arg;
            return true;
        }
        if known.len() == limits::ARGS || self.count == limits::ATTRIBUTES {
            return false;
        }
        if known.is_empty() && matches!(entity, Entity::Source(_)) {
            if self.sources.len() == limits::SOURCES {
                return false;
            }
            self.sources.push(entity);
        }
        self.by_entity.entry(entity).or_default().push(arg);
        self.count += 1;
        true
    }

    pub fn of(&self, entity: Entity) -> &[Arg] {
        self.by_entity.get(&entity).map_or(&[], Vec::as_slice)
    }

    pub fn remove(&mut self, entity: Entity) {
        self.count -= self.by_entity.remove(&entity).map_or(0, |args| args.len());
    }

    /// Makes sure that the entity's attributes, if it has any, are written next.
    pub fn need(&mut self, entity: Entity) {
        if self.by_entity.contains_key(&entity) && self.due.last() != Some(&entity) {
            self.due.push(entity);
        }
    }

    /// Every epoch has the attributes of all sources.
    pub fn start_epoch(&mut self) {
        self.due.extend(&self.sources);
    }

    /// What is due, in payloads that each fit a frame. The strings that it uses are added to `texts`.
    pub fn take(&mut self, texts: &mut Vec<TextId>) -> Vec<AttributesPayload> {
        let mut due = std::mem::take(&mut self.due);
        due.sort_unstable();
        due.dedup();
        for entity in &due {
            if let Entity::Source(name) = *entity {
                texts.push(name);
            }
            for arg in &self.by_entity[entity] {
                texts.push(arg.key);
                if let Some(Value::Text(text)) = arg.value() {
                    texts.push(text);
                }
            }
        }
        let entry = |entity: &Entity| {
            let (table, id) = entity.to_stored();
            AttributeEntry { id, args: self.by_entity[entity].clone(), table }
        };
        due.chunks(ENTRIES_PER_FRAME)
            .map(|some| AttributesPayload { entries: some.iter().map(entry).collect() })
            .collect()
    }
}
