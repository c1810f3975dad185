//! Lets a flag stand bare or take a separate value, such as `true` or `false`, without swallowing a program's name.

use clap::{Arg, Command};
use std::ffi::{OsStr, OsString};

/// Lets a flag take a value too, if it is a boolean.
pub fn allow_value(flag: Arg) -> Arg {
    if !matches!(flag.get_action(), clap::ArgAction::SetTrue) {
        return flag;
    }
    let flag = flag.action(clap::ArgAction::Set).value_parser(clap::value_parser!(bool)).value_name("BOOL");
    flag.num_args(0..=1)
        .require_equals(true)
        .default_value("false")
        .default_missing_value("true")
        .hide_default_value(true)
        .hide_possible_values(true)
}

/// Whether a word is one of the values that a flag lists, or a list of them.
fn is_value_of(flag: &Arg, word: &OsStr) -> bool {
    let values: Vec<_> = flag.get_value_parser().possible_values().into_iter().flatten().collect();
    word.to_string_lossy().split(',').all(|item| values.iter().any(|value| value.matches(item, false)))
}

/// Rewrites `-f true` as `-f=true`, up to the first word that is not an option.
///
/// In `trace record -f true`, nothing follows, so `true` is the program. With `--pid`, or to record every
/// process, it needs none.
pub fn attach_values(words: Vec<OsString>, mut command: Command) -> Vec<OsString> {
    command.build();
    let Some(command) = words.get(1).and_then(|name| command.find_subcommand(name)) else { return words };
    let runs_program = command.get_positionals().any(Arg::is_trailing_var_arg_set);
    let (mut rewritten, mut rest) = (words[..2].to_vec(), &words[2..]);
    let attaches = words
        .iter()
        .map(|word| word.to_string_lossy())
        .any(|word| word.starts_with("--pid") || word == "-a" || word.ends_with("system-wide"));
    while let Some(word) = rest.split_off_first() {
        rewritten.push(word.clone());
        let word = word.to_string_lossy();
        if word == "--" || (runs_program && !word.starts_with('-')) {
            break;
        }
        let by_letter = |letter| command.get_arguments().find(|flag| flag.get_short() == Some(letter));
        let flag = match word.strip_prefix("--") {
            Some(name) => command.get_arguments().find(|flag| flag.get_long() == Some(name)),
            // In a cluster such as `-vo`, only the last letter can take the next word.
            None => word.strip_prefix('-').and_then(|letters| {
                let has_value =
                    |flag: &Arg| flag.get_action().takes_values() && !flag.is_require_equals_set();
                let (before, last) = letters.split_at(letters.char_indices().last()?.0);
                let is_value = before.chars().any(|letter| by_letter(letter).is_some_and(has_value));
                last.chars().next().filter(|_| !is_value).and_then(by_letter)
            }),
        };
        match (flag.filter(|flag| flag.get_action().takes_values()), rest) {
            (Some(flag), _) if !flag.is_require_equals_set() => {
                rewritten.extend(rest.split_off_first().cloned())
            }
            (Some(flag), [value, after @ ..])
                if is_value_of(flag, value) && !(runs_program && after.is_empty() && !attaches) =>
            {
                rewritten.pop();
                rewritten.push(format!("{word}={}", value.display()).into());
                rest = after;
            }
            _ => {}
        }
    }
    rewritten.extend_from_slice(rest);
    rewritten
}
