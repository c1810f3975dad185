//! Modules depend one way. No file or folder uses one that uses it, however deep they lie.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

/// The names from a crate's root down to a module.
type ModulePath = Vec<String>;

/// A module's source, without its comments, strings and unit tests, as words and punctuation.
fn tokens_of(source: &str) -> Vec<String> {
    let source = source.split("#[cfg(test)]\nmod tests {").next().unwrap().replace("'\"'", "");
    let (mut tokens, mut rest) = (Vec::new(), source.as_str());
    while let Some(first) = rest.chars().next() {
        let is_word = |letter: char| letter.is_alphanumeric() || letter == '_';
        let length = match first {
            '/' if rest.starts_with("//") => rest.find('\n').unwrap(),
            '"' => {
                let mut is_escaped = true;
                let is_end = |letter| {
                    let was_escaped = is_escaped;
                    is_escaped = !was_escaped && letter == '\\';
                    !was_escaped && letter == '"'
                };
                rest.find(is_end).map_or(rest.len(), |end| end + 1)
            }
            ':' if rest.starts_with("::") => 2,
            _ if is_word(first) => rest.find(|letter| !is_word(letter)).unwrap(),
            _ => first.len_utf8(),
        };
        if !first.is_whitespace() && first != '"' && !rest.starts_with("//") {
            tokens.push(rest[..length].into());
        }
        rest = &rest[length..];
    }
    tokens
}

fn read_modules(folder: &Path, parent: &[String], modules: &mut BTreeMap<ModulePath, Vec<String>>) {
    for entry in std::fs::read_dir(folder).unwrap() {
        let path = entry.unwrap().path();
        // Bindings have a file for each architecture, and one module.
        let name = path.file_stem().unwrap().to_str().unwrap().trim_end_matches("_x86_64");
        let module =
            if ["lib", "mod"].contains(&name) { parent.into() } else { [parent, &[name.into()]].concat() };
        if path.is_dir() {
            read_modules(&path, &module, modules);
        } else if path.extension().is_some_and(|extension| extension == "rs") && name != "tests" {
            modules.insert(module, tokens_of(&std::fs::read_to_string(&path).unwrap()));
        }
    }
}

/// Takes one path, such as `a::{b, c::d}`, off the front of `tokens`, and adds each whole path in it to `paths`.
fn take_paths(tokens: &mut &[String], mut path: ModulePath, paths: &mut Vec<ModulePath>) {
    while let Some(token) = tokens.split_off_first() {
        if token == "{" {
            while tokens[0] != "}" {
                take_paths(tokens, path.clone(), paths);
                *tokens = &tokens[tokens.iter().position(|token| token == "," || token == "}").unwrap()..];
                *tokens = tokens.strip_prefix(&[",".into()]).unwrap_or(tokens);
            }
            *tokens = &tokens[1..];
            return;
        }
        path.push(token.clone());
        match tokens.strip_prefix(&["::".into()]) {
            Some(rest) => *tokens = rest,
            None => break,
        }
    }
    paths.push(path);
}

#[derive(Default)]
struct Mentions {
    uses: Vec<ModulePath>,
    /// What a module only passes on, with `pub use`.
    exports: Vec<ModulePath>,
}

fn mentions_in(all: &[String]) -> Mentions {
    let (mut mentions, mut tokens) = (Mentions::default(), all);
    while tokens.len() > 1 {
        if tokens[1] != "::" {
            tokens = &tokens[1..];
            continue;
        }
        let before = &all[..all.len() - tokens.len()];
        let is_export = matches!(before, [.., visibility, keyword] if keyword == "use" && (visibility == "pub" || visibility == ")"));
        take_paths(
            &mut tokens,
            Vec::new(),
            if is_export { &mut mentions.exports } else { &mut mentions.uses },
        );
    }
    mentions
}

/// The module that defines what `path` names in `from`. `None` when that is in another crate.
fn resolve(modules: &BTreeMap<ModulePath, Mentions>, from: &[String], path: &[String]) -> Option<ModulePath> {
    let mut at = from.to_vec();
    for (place, name) in path.iter().enumerate() {
        let child = [&at[..], std::slice::from_ref(name)].concat();
        match name.as_str() {
            "crate" => at.clear(),
            "super" => _ = at.pop(),
            "self" => {}
            _ if modules.contains_key(&child) => at = child,
            _ if place == 0 => return None,
            _ => {
                let export = modules[&at].exports.iter().find(|export| export.last() == Some(name));
                return export.map_or(Some(at.clone()), |export| resolve(modules, &at, export));
            }
        }
    }
    Some(at)
}

/// Each pair of modules of which the first uses the second.
fn dependencies(sources: &BTreeMap<ModulePath, Vec<String>>) -> BTreeSet<(ModulePath, ModulePath)> {
    let modules: BTreeMap<_, _> =
        sources.iter().map(|(path, tokens)| (path.clone(), mentions_in(tokens))).collect();
    let mut pairs = BTreeSet::new();
    for (user, mentions) in &modules {
        let used = mentions.uses.iter().filter_map(|path| resolve(&modules, user, path));
        pairs.extend(used.filter(|used| used != user).map(|used| (user.clone(), used)));
    }
    pairs
}

/// The dependencies that are part of a cycle. Within a folder, each file or inner folder counts as one, and so does its
/// `mod.rs`.
fn cycles(dependencies: &BTreeSet<(ModulePath, ModulePath)>) -> Vec<String> {
    let mut edges = BTreeMap::new();
    for (user, used) in dependencies {
        let depth = user.iter().zip(used).take_while(|(left, right)| left == right).count() + 1;
        let sibling = |path: &[String]| {
            let own_items = (path.len() < depth).then(|| "mod.rs".to_owned());
            path.iter().take(depth).cloned().chain(own_items).collect::<Vec<_>>().join("/")
        };
        edges.insert((sibling(user), sibling(used)), format!("{} uses {}", user.join("::"), used.join("::")));
    }
    // An edge is in no cycle if nothing leads to its start, or nothing leads on from its end.
    loop {
        let (starts, ends): (BTreeSet<_>, BTreeSet<_>) = edges.keys().cloned().unzip();
        let before = edges.len();
        edges.retain(|(start, end), _| ends.contains(start) && starts.contains(end));
        if edges.len() == before {
            return edges.into_values().collect();
        }
    }
}

fn dependencies_in(package: &str) -> BTreeSet<(ModulePath, ModulePath)> {
    let mut sources = BTreeMap::new();
    read_modules(&Path::new(env!("CARGO_MANIFEST_DIR")).join(package).join("src"), &[], &mut sources);
    let found = dependencies(&sources);
    assert!(found.len() > sources.len(), "{package}");
    found
}

#[test]
fn no_module_uses_one_that_uses_it() {
    let found =
        ["agent", "analysis", "collector"].map(|package| (package, cycles(&dependencies_in(package))));
    assert!(found.iter().all(|(_, cycles)| cycles.is_empty()), "{found:#?}");
}

#[test]
fn nothing_in_the_agent_uses_an_apis_folder() {
    for (user, used) in
        dependencies_in("agent").into_iter().filter(|(_, used)| used.first().is_some_and(|top| top == "apis"))
    {
        let is_own_folder = user.len() >= 2 && user.get(..2) == used.get(..2);
        let is_the_list = user.is_empty() && used.len() == 1;
        assert!(is_own_folder || is_the_list, "{user:?} uses {used:?}");
    }
}

#[test]
fn a_cycle_is_found_through_folders_and_exports() {
    let cycles_with = |last: &str| {
        let files = [
            ("", "mod a; mod b; pub use b::Leaf;"),
            ("a", "mod inner; fn f() { inner::g() }"),
            ("a/inner", "use crate::{Leaf, b::{self}}; // crate::a::f\nconst T: &str = \"\\\"super::f\";"),
            ("b", last),
        ];
        let path = |name: &str| name.split_terminator('/').map(String::from).collect();
        cycles(&dependencies(
            &files.into_iter().map(|(name, source)| (path(name), tokens_of(source))).collect(),
        ))
    };
    assert_eq!(cycles_with("pub struct Leaf;"), [""; 0]);
    assert_eq!(cycles_with("use super::a::f;"), ["a::inner uses b", "b uses a"]);
}
