//! The collector's modules depend one way.

use std::collections::BTreeSet;
use std::path::Path;

/// A module may use only those before it.
const LAYERS: &str = "options outcome procfs priority heap registers destination clock facts symbols output threads modules \
    kernel stacks processes scheduling samples counters agents pipeline launch diagnosis overhead capture recorder doctor \
    replay fuzz";

fn source_of(path: &Path) -> String {
    match std::fs::read_dir(path) {
        Ok(entries) => entries.map(|entry| source_of(&entry.unwrap().path())).collect(),
        Err(_) => std::fs::read_to_string(path).unwrap(),
    }
}

/// The first name of every path that starts with `crate::`.
fn modules_used(source: &str) -> BTreeSet<&str> {
    let paths = source.split("crate::").skip(1).flat_map(|rest| match rest.strip_prefix('{') {
        Some(list) => list.split_once('}').unwrap().0.split(',').map(str::trim).collect(),
        None => vec![rest],
    });
    paths
        .filter_map(|path| path.split(|letter: char| !letter.is_alphanumeric() && letter != '_').next())
        .collect()
}

#[test]
fn no_module_uses_one_that_uses_it() {
    let layers: Vec<_> = LAYERS.split_whitespace().collect();
    for entry in std::fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("src")).unwrap() {
        let path = entry.unwrap().path();
        let name = path.file_stem().unwrap().to_str().unwrap();
        if name != "lib" {
            let place = layers
                .iter()
                .position(|&layer| layer == name)
                .unwrap_or_else(|| panic!("list {name} in LAYERS"));
            for used in modules_used(&source_of(&path)) {
                assert!(layers[..=place].contains(&used), "{name} uses {used}, which is not below it");
            }
        }
    }
}
