//! The attributes of a file, from all its epochs.

use crate::entity::Entity;
use crate::frame::Damage;
use crate::limits;
use crate::model::{Arg, TextId};
use crate::payload::ArchivedAttributesPayload;
use rkyv::rancor::Panic;
use rustc_hash::FxHashMap;

#[derive(Default)]
pub struct Attributes {
    by_entity: FxHashMap<Entity, Vec<Arg>>,
    /// How many there are in all.
    count: usize,
    /// The sources that have any, in the order in which they first came.
    pub sources: Vec<TextId>,
    /// Whether some were skipped because they belong to a table from a later version.
    pub has_unknown_tables: bool,
}

impl Attributes {
    pub fn of(&self, entity: Entity) -> &[Arg] {
        self.by_entity.get(&entity).map_or(&[], Vec::as_slice)
    }

    pub fn load(&mut self, payload: &ArchivedAttributesPayload) -> Result<(), Damage> {
        const TOO_MANY: Damage = Damage("it has more attributes than the format's limits allow");
        for entry in payload.entries.iter().filter(|entry| entry.id != 0 && !entry.args.is_empty()) {
            let Some(entity) = Entity::from_stored(entry.table, entry.id.to_native()) else {
                self.has_unknown_tables = true;
                continue;
            };
            let replaced = self.of(entity).len();
            let count = self.count - replaced + entry.args.len();
            if entry.args.len() > limits::ARGS || count > limits::ATTRIBUTES {
                return Err(TOO_MANY);
            }
            if let Entity::Source(source) = entity
                && replaced == 0
            {
                if self.sources.len() == limits::SOURCES {
                    return Err(TOO_MANY);
                }
                self.sources.push(source);
            }
            let Ok(args) = rkyv::deserialize::<Vec<Arg>, Panic>(&entry.args);
            self.by_entity.insert(entity, args);
            self.count = count;
        }
        Ok(())
    }
}
