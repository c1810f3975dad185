//! The names that reports and exports give to events.

use std::borrow::Cow;
use trace_format::{Catalog, Label};

fn in_domain<'a>(domain: &str, name: &'a str) -> Cow<'a, str> {
    if domain.is_empty() { name.into() } else { format!("{domain}:{name}").into() }
}

/// `name`, or `domain:name`.
pub fn full_name<'a>(catalog: &'a Catalog, label: &Label) -> Cow<'a, str> {
    in_domain(&catalog[label.domain], &catalog[label.name])
}

/// The full name, without the ids that PyTorch adds to it.
pub fn name_for_people<'a>(catalog: &'a Catalog, label: &Label) -> Cow<'a, str> {
    in_domain(&catalog[label.domain], without_serial(&catalog[label.name]))
}

/// Whether a user who types `name` may mean this label. Its domain and PyTorch's ids can be left out.
pub fn is_called(catalog: &Catalog, label: &Label, name: &str) -> bool {
    without_serial(&catalog[label.name]) == name
        || name_for_people(catalog, label) == name
        || full_name(catalog, label) == name
}

pub fn without_serial(name: &str) -> &str {
    TorchName::parse(name).name
}

/// `kernel` for `void space::kernel<int>(int*)`.
pub fn bare_kernel_name(name: &str) -> &str {
    let bare = name.strip_prefix("void ").unwrap_or(name);
    let bare = bare
        .match_indices(['<', '('])
        .find(|&(at, _)| !bare[at + 1..].starts_with("anonymous") && !bare[at + 1..].starts_with("unnamed>"))
        .map_or(bare, |(at, _)| &bare[..at]);
    bare.rsplit("::").next().filter(|short| !short.is_empty()).unwrap_or(name)
}

/// A range's name, apart from what PyTorch adds to it, as in `aten::mm, seq = 3, op_id = 7` or `ProfilerStep#12`.
///
/// A program may put any text in a name, so only PyTorch's exact forms are split, and only at the end of the name.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct TorchName<'a> {
    pub name: &'a str,
    step: Option<&'a str>,
    pub seq: Option<&'a str>,
    op_id: Option<&'a str>,
    pub sizes: Option<&'a str>,
    input_op_ids: Option<&'a str>,
}

fn is_number(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}

fn is_list_of_numbers(text: &str) -> bool {
    text.starts_with('[')
        && text.ends_with(']')
        && text.bytes().all(|byte| byte.is_ascii_digit() || b"[](), -".contains(&byte))
}

impl<'a> TorchName<'a> {
    pub fn parse(text: &'a str) -> Self {
        let mut parsed = Self::from_emit_nvtx(text).unwrap_or(Self { name: text, ..Self::default() });
        if let Some(step) = parsed.name.strip_prefix("ProfilerStep#").filter(|step| is_number(step)) {
            (parsed.name, parsed.step) = ("ProfilerStep", Some(step));
        }
        parsed
    }

    fn from_emit_nvtx(text: &'a str) -> Option<Self> {
        if !text.contains('=') {
            return None;
        }
        let mut name = text;
        let mut take = |mark: &str, is_value: fn(&str) -> bool| {
            let (before, value) = name.rsplit_once(mark).filter(|(_, value)| is_value(value))?;
            name = before;
            Some(value)
        };
        let input_op_ids = take(", input_op_ids = ", is_list_of_numbers);
        let sizes = take(", sizes = ", is_list_of_numbers);
        let op_id = take(", op_id = ", is_number);
        let seq = take(", seq = ", is_number);
        // Old versions of PyTorch write no `op_id`, and `seq` alone could be anyone's word.
        let is_pytorchs =
            op_id.is_some() || (seq.is_some() && (name.starts_with("aten::") || is_backward_node(name)));
        is_pytorchs.then_some(Self { name, step: None, seq, op_id, sizes, input_op_ids })
    }

    /// Whether `torch.autograd.profiler.emit_nvtx` wrote it.
    pub fn is_from_emit_nvtx(&self) -> bool {
        self.op_id.is_some() || self.seq.is_some()
    }

    /// The key and the value of each part that was split off.
    pub fn args(&self) -> impl Iterator<Item = (&'static str, &'a str)> {
        let keys = ["step", "seq", "op_id", "sizes", "input_op_ids"];
        let values = [self.step, self.seq, self.op_id, self.sizes, self.input_op_ids];
        keys.into_iter().zip(values).filter_map(|(key, value)| Some((key, value?)))
    }
}

/// How the name starts of the range that PyTorch puts around each node of a backward pass.
pub const EVALUATE_FUNCTION: &str = "autograd::engine::evaluate_function: ";

/// Whether PyTorch would give this name to a node of a backward pass, such as `MmBackward0`, or to the range around one.
pub fn is_backward_node(name: &str) -> bool {
    name.starts_with(EVALUATE_FUNCTION)
        || name.trim_end_matches(|letter: char| letter.is_ascii_digit()).ends_with("Backward")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_short_name_has_no_scope_arguments_or_parameters() {
        for name in [
            "k",
            "k(int*)",
            "void a::b::k<c::d, 3>(e::f)",
            "void a::(anonymous namespace)::k<int>()",
            "a::<unnamed>::k(int)",
        ] {
            assert_eq!(bare_kernel_name(name), "k");
        }
    }

    #[test]
    fn pytorchs_suffixes_become_arguments() {
        let split = |text| {
            let parsed = TorchName::parse(text);
            let args: Vec<_> = parsed.args().map(|(key, value)| format!("|{key}:{value}")).collect();
            format!("{}{}", parsed.name, args.concat())
        };
        assert_eq!(split("aten::mm, seq = 3, op_id = 9"), "aten::mm|seq:3|op_id:9");
        assert_eq!(split("aten::mm, seq = 3"), "aten::mm|seq:3");
        assert_eq!(split("ProfilerStep#12, op_id = 1"), "ProfilerStep|step:12|op_id:1");
        assert_eq!(split("a, b = 1, op_id = 2"), "a, b = 1|op_id:2");
        assert_eq!(
            split("aten::add, op_id = 4, sizes = [[2, 3], []], input_op_ids = [(3,0), (0,-1)]"),
            "aten::add|op_id:4|sizes:[[2, 3], []]|input_op_ids:[(3,0), (0,-1)]"
        );
    }

    #[test]
    fn a_programs_own_text_stays_whole() {
        for text in [
            "packet, seq = 3",
            "load, sizes = [3]",
            "x, op_id = 9, retry",
            "x, op_id = ",
            "batch#12",
            "ProfilerStep#",
            "ProfilerStep#1b",
        ] {
            assert_eq!(TorchName::parse(text), TorchName { name: text, ..TorchName::default() });
        }
    }
}
