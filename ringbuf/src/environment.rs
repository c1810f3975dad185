//! The variables that bring the agent into a program. The recorder sets them for the program that it
//! launches, and the agent puts them back for a child whose environment has lost them.

use crate::{Api, Session};

/// Something to add to one environment variable. What the variable already holds is never replaced.
#[derive(Clone, Copy, Debug)]
pub struct Variable<'a> {
    pub name: &'static str,
    pub value: &'a [u8],
    /// The characters that part its entries, if it is a list.
    separators: &'static [u8],
}

impl<'a> Variable<'a> {
    pub const PRELOAD: &'static str = "LD_PRELOAD";
    /// Where the Vulkan loader looks for implicit layers, and for drivers too.
    pub const DATA_FOLDERS: &'static str = "XDG_DATA_DIRS";
    /// Switches the Vulkan layer on.
    pub const VULKAN: &'static str = "TRACE_VULKAN";
    /// The most that [`Variable::all`] gives.
    pub const MOST: usize = 7;

    pub fn preload(agent: &'a [u8]) -> Self {
        Self { name: Self::PRELOAD, value: agent, separators: b": " }
    }

    /// What a program needs, given the path of the agent and the session as text.
    pub fn all(
        session: &Session<'a>,
        text: &'a [u8],
        agent: &'a [u8],
    ) -> impl Iterator<Item = Self> + use<'a> {
        let variable = |name, value, separators| Some(Self { name, value, separators });
        let for_api = |api, variable: Option<Self>| variable.filter(|_| session.apis.contains(api));
        let all: [_; Variable::MOST] = [
            Some(Self::preload(agent)),
            variable(Session::VARIABLE, text, b""),
            // Without this, a program built with AddressSanitizer refuses to start under any preload.
            variable("ASAN_OPTIONS", b"verify_asan_link_order=0", b":, "),
            for_api(Api::Cuda, variable("CUDA_INJECTION64_PATH", agent, b"")),
            for_api(Api::Vulkan, variable(Self::DATA_FOLDERS, session.folder().as_bytes(), b":")),
            for_api(Api::Vulkan, variable(Self::VULKAN, b"1", b"")),
            for_api(Api::Nvtx, variable("NVTX_INJECTION64_PATH", agent, b"")),
        ];
        all.into_iter().flatten()
    }

    /// The entries of `present`, taken as a value of this variable.
    pub fn entries<'b>(&self, present: &'b [u8]) -> impl Iterator<Item = &'b [u8]> + use<'b> {
        let separators = self.separators;
        present.split(move |byte| separators.contains(byte)).filter(|entry| !entry.is_empty())
    }

    /// The variable's new value, in pieces, given its `present` one. `None` when it is to stay as it is.
    pub fn extend(&self, present: Option<&'a [u8]>) -> Option<[&'a [u8]; 3]> {
        match present.filter(|present| !present.is_empty()) {
            // Unset or empty, it stands for these. Without them the loader would find no driver.
            None if self.name == Self::DATA_FOLDERS => {
                Some([b"/usr/local/share:/usr/share", b":", self.value])
            }
            None => Some([b"", b"", self.value]),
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
            let variable = Variable { name: "X", value: b"/a.so", separators };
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
