//! Picks APIs out of the table, and lists them in messages.

use trace_vocabulary::{Api, ApiKind, Apis};

/// Every API of one kind.
pub fn apis_of_kind(kind: ApiKind) -> Apis {
    Api::ALL.into_iter().filter(|api| api.kind() == kind).collect()
}

/// Joins words as a sentence does, such as `OpenCL, OpenGL and Vulkan` with the conjunction `and`.
pub fn join_words<'a>(words: impl Iterator<Item = &'a str>, conjunction: &str) -> String {
    match words.collect::<Vec<_>>().as_slice() {
        [] => String::new(),
        [only] => only.to_string(),
        [others @ .., last] => format!("{} {conjunction} {last}", others.join(", ")),
    }
}

#[cfg(test)]
mod tests {
    use super::join_words;

    #[test]
    fn lists_read_as_sentences() {
        let lists = [0, 1, 2, 3].map(|count| join_words(["a", "b", "c"].into_iter().take(count), "or"));
        assert_eq!(lists, ["", "a", "a or b", "a, b or c"]);
    }
}
