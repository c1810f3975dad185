//! The sizes of the elements of tensors.

/// The bytes of an element of one of PyTorch's types, by its name there or in C++.
pub fn element_size(name: &str) -> Option<u64> {
    Some(match &*name.trim_start_matches("c10::").to_ascii_lowercase() {
        "bool" | "byte" | "char" | "signed char" | "unsigned char" => 1,
        "half" | "bfloat16" | "short" | "short int" => 2,
        "float" | "int" => 4,
        "double" | "long" | "long int" => 8,
        other => return other.starts_with("float8").then_some(1),
    })
}
