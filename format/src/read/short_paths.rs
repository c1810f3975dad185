//! Tells apart files that have the same name and a function of the same name, such as `a/utils.py` and `b/utils.py`.

use super::catalog::Catalog;
use crate::model::TextId;
use rustc_hash::FxHashMap;

/// By function and path: how many parts of the path are needed. A pair that needs only the file's name is left out.
pub type PathParts = FxHashMap<(TextId, TextId), usize>;

pub fn find(catalog: &Catalog) -> PathParts {
    let mut namesakes = FxHashMap::<_, Vec<TextId>>::default();
    for (_, location) in catalog.locations() {
        let path = catalog[location.module].path;
        let Some(symbol) = location.symbols.first().filter(|symbol| symbol.file == path) else { continue };
        namesakes.entry((symbol.function, catalog[path].rsplit('/').next())).or_default().push(path);
    }
    let mut parts = PathParts::default();
    for ((function, _), mut paths) in namesakes {
        // In this order, the path that has the longest end in common with another is its neighbour.
        paths.sort_unstable_by(|&a, &b| catalog[a].rsplit('/').cmp(catalog[b].rsplit('/')));
        paths.dedup();
        for pair in paths.windows(2) {
            let from_ends = catalog[pair[0]].rsplit('/').zip(catalog[pair[1]].rsplit('/'));
            let needed = 1 + from_ends.take_while(|(a, b)| a == b).count();
            for &path in pair {
                let known = parts.entry((function, path)).or_default();
                *known = needed.max(*known);
            }
        }
    }
    parts
}
