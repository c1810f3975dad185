//! One table of a catalog.

use crate::frame::Damage;
use crate::limits;
use crate::payload::ArchivedEntry;
use rkyv::api::high::HighDeserializer;
use rkyv::rancor::Panic;
use rkyv::{Archive, Deserialize};

pub const TOO_MANY: Damage = Damage("it defines more than the format's limits allow");

/// Items by id. Item 0 is the default, which also answers for any id that was never defined.
#[derive(Clone)]
pub struct Items<T>(pub Vec<T>);

impl<T: Default> Default for Items<T> {
    fn default() -> Self {
        Self(vec![T::default()])
    }
}

impl<T: Default> Items<T> {
    pub fn get(&self, id: u32) -> &T {
        self.0.get(id as usize).unwrap_or(&self.0[0])
    }

    pub fn slot(&mut self, id: u64, limit: usize) -> Result<&mut T, Damage> {
        if id == 0 || id >= limit as u64 {
            return Err(TOO_MANY);
        }
        self.0.resize_with(self.0.len().max(id as usize + 1), T::default);
        Ok(&mut self.0[id as usize])
    }

    /// `weight` counts an item's nested items, which all tables take from one `budget`.
    pub fn load(
        &mut self,
        entries: &[ArchivedEntry<T>],
        limit: usize,
        budget: &mut usize,
        weight: fn(&T) -> usize,
    ) -> Result<(), Damage>
    where
        T: Archive<Archived: Deserialize<T, HighDeserializer<Panic>>>,
    {
        for entry in entries {
            let Ok(item) = rkyv::deserialize::<T, Panic>(&entry.value);
            let place = self.slot(entry.id.to_native().into(), limit)?;
            let left = (*budget + weight(place)).checked_sub(weight(&item));
            *budget = left.filter(|_| weight(&item) <= limits::ARGS).ok_or(TOO_MANY)?;
            *place = item;
        }
        Ok(())
    }

    pub fn defined(&self) -> impl Iterator<Item = (u32, &T)>
    where
        T: PartialEq,
    {
        (0..).zip(&self.0).filter(|(_, item)| **item != self.0[0])
    }
}
