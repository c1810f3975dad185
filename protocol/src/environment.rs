//! The variables that bring the agent into a program. The recorder sets them for the program that it
//! launches, and the agent puts them back for a child whose environment has lost them.

use crate::Session;
use trace_vocabulary::{Api, Setting};

/// Something to add to one environment variable. What the variable already holds is never replaced.
#[derive(Clone, Copy, Debug)]
pub struct Variable<'a> {
    pub name: &'static str,
    pub value: &'a [u8],
    /// The characters that separate its entries, if it is a list.
    separators: &'static [u8],
    /// The entries that an unset or empty list stands for.
    when_empty: &'static [u8],
    /// Whether it is left alone when it is unset.
    is_optional: bool,
}

impl<'a> Variable<'a> {
    pub const PRELOAD: &'static str = "LD_PRELOAD";
    /// The most that [`Variable::all`] gives.
    pub const MAX: usize = {
        let (mut count, mut place) = (3, 0);
        while place < Api::COUNT {
            count += Api::ALL[place].row().variables.len();
            place += 1;
        }
        count
    };

    fn new(name: &'static str, value: &'a [u8], separators: &'static [u8]) -> Self {
        Self { name, value, separators, when_empty: b"", is_optional: false }
    }

    pub fn preload(agent: &'a [u8]) -> Self {
        Self::new(Self::PRELOAD, agent, b": ")
    }

    /// Those that must not name the agent in a program that cannot load it, since something there would complain.
    pub fn needing_agent(agent: &'a [u8]) -> impl Iterator<Item = Self> + use<'a> {
        let of_apis = Api::ALL.into_iter().flat_map(|api| api.row().variables);
        let strict = of_apis.filter(|(_, setting)| matches!(setting, Setting::AgentPathIfLoadable));
        [Self::preload(agent)].into_iter().chain(strict.map(move |&(name, _)| Self::new(name, agent, b"")))
    }

    /// Whether it is one of [`needing_agent`](Self::needing_agent).
    pub fn needs_agent(name: &str) -> bool {
        Variable::needing_agent(b"").any(|variable| variable.name == name)
    }

    /// What a program needs, given the path of the agent and the session as text.
    pub fn all(
        session: &Session<'a>,
        text: &'a [u8],
        agent: &'a [u8],
    ) -> impl Iterator<Item = Self> + use<'a> {
        let always = [
            Self::preload(agent),
            Self::new(Session::VARIABLE, text, b""),
            // Without this, a program built with AddressSanitizer refuses to start under any preload.
            Self::new("ASAN_OPTIONS", b"verify_asan_link_order=0", b":, "),
        ];
        let folder = session.folder().as_bytes();
        let of_apis = session.apis.iter().flat_map(|api| api.row().variables);
        always.into_iter().chain(of_apis.map(move |&(name, setting)| match setting {
            Setting::AgentPath | Setting::AgentPathIfLoadable => Self::new(name, agent, b""),
            Setting::Text(text) => Self::new(name, text.as_bytes(), b""),
            Setting::RecordingFolderIfSet => Self { is_optional: true, ..Self::new(name, folder, b":") },
            Setting::RecordingFolder { when_empty } => {
                Self { when_empty: when_empty.as_bytes(), ..Self::new(name, folder, b":") }
            }
        }))
    }

    /// The entries of `present`, taken as a value of this variable.
    pub fn entries<'b>(&self, present: &'b [u8]) -> impl Iterator<Item = &'b [u8]> + use<'b> {
        let separators = self.separators;
        present.split(move |byte| separators.contains(byte)).filter(|entry| !entry.is_empty())
    }

    /// The variable's new value, in pieces, given its `present` one. `None` when it is to stay as it is.
    pub fn extend(&self, present: Option<&'a [u8]>) -> Option<[&'a [u8]; 3]> {
        match present.filter(|present| !present.is_empty()) {
            None if self.is_optional && present.is_none() => None,
            None if self.when_empty.is_empty() => Some([b"", b"", self.value]),
            None => Some([self.when_empty, &self.separators[..1], self.value]),
            Some(present) if self.entries(present).any(|entry| entry == self.value) => None,
            Some(present) => self.separators.get(..1).map(|separator| [present, separator, self.value]),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_list_is_extended_once_and_a_single_value_is_left_alone() {
        let extend = |separators, present: Option<&'static str>| {
            let variable = Variable::new("X", b"/a.so", separators);
            variable
                .extend(present.map(str::as_bytes))
                .map(|pieces| String::from_utf8(pieces.concat()).unwrap())
        };
        assert_eq!(extend(b": ", None).as_deref(), Some("/a.so"));
        assert_eq!(extend(b": ", Some("")).as_deref(), Some("/a.so"));
        assert_eq!(extend(b": ", Some("/b.so /a.so.1")).as_deref(), Some("/b.so /a.so.1:/a.so"));
        assert_eq!(extend(b": ", Some("/b.so /a.so")), None);
        assert_eq!(extend(b"", Some("/b.so")), None);
    }
}
