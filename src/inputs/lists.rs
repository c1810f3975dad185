//! Flags that take a list with commas between its items.

use clap::builder::{PossibleValue, TypedValueParser};
use clap::error::ErrorKind;
use clap::{Arg, Command, Error};
use std::ffi::OsStr;

/// The value of one use of such a flag. It has at least one item.
#[derive(Clone)]
pub struct List<T> {
    items: Vec<T>,
    /// As it does when the shell has split a list at a space.
    #[cfg_attr(not(target_os = "linux"), expect(dead_code))]
    pub ends_in_comma: bool,
}

/// The items from all uses of a flag.
pub fn items<T: Clone>(lists: &[List<T>]) -> Vec<T> {
    lists.iter().flat_map(|list| list.items.iter().cloned()).collect()
}

/// Parses each item with the parser that it holds. Spaces around an item, and empty items, are ignored.
#[derive(Clone)]
pub struct ListOf<P>(pub P);

impl<P: TypedValueParser> TypedValueParser for ListOf<P> {
    type Value = List<P::Value>;

    fn parse_ref(&self, command: &Command, flag: Option<&Arg>, word: &OsStr) -> Result<Self::Value, Error> {
        let text = word.to_str().ok_or_else(|| Error::new(ErrorKind::InvalidUtf8).with_cmd(command))?;
        let items = text.split(',').map(str::trim).filter(|item| !item.is_empty());
        let items: Vec<_> =
            items.map(|item| self.0.parse_ref(command, flag, item.as_ref())).collect::<Result<_, _>>()?;
        if items.is_empty() {
            let name = flag.and_then(Arg::get_long).unwrap_or_default();
            let message = format!("the list for --{name} is empty; give an item, or leave the flag out\n");
            return Err(Error::raw(ErrorKind::InvalidValue, message).with_cmd(command));
        }
        Ok(List { items, ends_in_comma: text.ends_with(',') })
    }

    fn possible_values(&self) -> Option<Box<dyn Iterator<Item = PossibleValue> + '_>> {
        self.0.possible_values()
    }
}
