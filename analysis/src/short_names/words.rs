//! Fits a name into a width by leaving out whole words, those that say least first.

use crate::text::{clip, width};
use rustc_hash::FxHashSet;

/// A longer word, such as a GEMM's name, is taken apart at its underscores.
const LONG_WORD: usize = 44;
const TYPES: [&str; 12] =
    ["bool", "char", "short", "int", "long", "unsigned", "float", "double", "void", "true", "false", "const"];

/// A word, or the punctuation between two.
struct Piece<'a> {
    text: &'a str,
    /// The higher, the sooner it is left out. `None` for what always stays.
    rank: Option<(u8, usize)>,
}

pub struct Words<'a>(Vec<Piece<'a>>);

fn is_punctuation(letter: char) -> bool {
    "<>(),: ".contains(letter)
}

/// Runs of punctuation and runs of anything else, in turn.
fn runs(mut text: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        let kind = is_punctuation(text.chars().next()?);
        let (run, rest) =
            text.split_at(text.find(|letter| is_punctuation(letter) != kind).unwrap_or(text.len()));
        text = rest;
        Some(run)
    })
}

impl<'a> Words<'a> {
    /// In a template, the first argument that has a name of its own is usually what the kernel does, and the deeper inside
    /// it the more so. So later arguments go first, then repeats, then numbers and plain types, then the outer names.
    pub fn of(name: &'a str) -> Self {
        let (mut pieces, mut seen) = (Vec::new(), FxHashSet::default());
        let (mut depth, mut has_named_argument, mut is_later_argument) = (0_usize, false, false);
        for run in runs(name) {
            if run.starts_with(is_punctuation) {
                for letter in run.chars() {
                    depth = (depth + usize::from("<(".contains(letter)))
                        .saturating_sub(">)".contains(letter).into());
                    is_later_argument |= letter == ',' && depth == 1 && has_named_argument;
                }
                pieces.push(Piece { text: run, rank: None });
                continue;
            }
            let is_plain = TYPES.contains(&run.trim_end_matches('*'))
                || !run.starts_with(|letter: char| letter.is_ascii_alphabetic() || letter == '_');
            has_named_argument |= depth > 0 && !is_plain;
            let is_long = run.len() > LONG_WORD;
            for (number, word) in run.splitn(if is_long { usize::MAX } else { 1 }, '_').enumerate() {
                pieces.extend((number > 0).then_some(Piece { text: "_", rank: None }));
                let rank = match seen.insert(word) {
                    _ if depth == 0 && number == 0 => None,
                    _ if is_later_argument => Some((4, pieces.len())),
                    false if !word.starts_with('λ') => Some((3, pieces.len())),
                    _ if is_plain || is_long => Some((2, pieces.len())),
                    _ => Some((1, usize::MAX - depth)),
                };
                pieces.push(Piece { text: word, rank });
            }
        }
        Self(pieces)
    }

    /// The place of the first piece in which the two differ.
    pub fn first_difference(&self, other: &Self) -> usize {
        self.0.iter().zip(&other.0).take_while(|(own, theirs)| own.text == theirs.text).count()
    }

    /// Makes the word at that place stay, or the next one if that is punctuation.
    pub fn keep(&mut self, place: usize) {
        let is_word = |piece: &&mut Piece| piece.text != "_" && !piece.text.starts_with(is_punctuation);
        self.0.iter_mut().skip(place).find(is_word).into_iter().for_each(|word| word.rank = None);
    }

    fn without(&self, places: &[usize]) -> String {
        let mut texts: Vec<_> = self.0.iter().map(|piece| piece.text).collect();
        places.iter().for_each(|&place| texts[place] = "…");
        let mut short = String::new();
        for letter in texts.concat().chars() {
            short.push(letter);
            let empty = ["…<…>", "…(…)", "…, …", "…::…", "…_…", "… …"];
            while let Some(before) = empty.iter().find_map(|form| short.strip_suffix(form)).map(str::len) {
                short.truncate(before + '…'.len_utf8());
            }
        }
        short
    }

    pub fn fit(&self, max_width: usize) -> String {
        let mut order: Vec<_> = (0..self.0.len()).filter(|&place| self.0[place].rank.is_some()).collect();
        order.sort_by_key(|&place| std::cmp::Reverse(self.0[place].rank));
        let counts: Vec<_> = (0..order.len()).collect();
        let needed = counts.partition_point(|&count| width(&self.without(&order[..count])) > max_width);
        clip(&self.without(&order[..needed]), max_width).into()
    }
}
