//! Shortens the names of functions and kernels, and keeps what tells them apart.

mod plain;
mod words;

use crate::text::{clip, width};
use rustc_hash::FxHashMap;
use std::borrow::Cow;
use std::collections::BTreeSet;
use words::Words;

/// Only this much of a name is looked at.
const MAX_WIDTH: usize = 4000;

fn plainest(name: &str) -> String {
    plain::without_scopes(&plain::without_parameters(&clip(name, MAX_WIDTH)))
}

/// Fits a name into `max_width` columns.
pub fn shorten(name: &str, max_width: usize) -> Cow<'_, str> {
    if width(name) <= max_width {
        return name.into();
    }
    let scoped = plain::without_parameters(&clip(name, MAX_WIDTH));
    if width(&scoped) <= max_width {
        scoped.into()
    } else {
        Words::of(&plain::without_scopes(&scoped)).fit(max_width).into()
    }
}

/// Short names for the rows of one table. No two are the same.
pub struct ShortNames<'a> {
    max_width: usize,
    /// For each name that [`shorten`] would confuse with another.
    distinct: FxHashMap<&'a str, String>,
}

impl<'a> ShortNames<'a> {
    pub fn new(names: impl IntoIterator<Item = &'a str>, max_width: usize) -> Self {
        let mut alike = FxHashMap::<_, BTreeSet<_>>::default();
        for name in names {
            alike.entry(shorten(name, max_width)).or_default().insert(name);
        }
        let groups = alike.into_values().filter(|names| names.len() > 1);
        Self {
            max_width,
            distinct: groups.flat_map(|names| tell_apart(&Vec::from_iter(names), max_width)).collect(),
        }
    }

    pub fn get<'n>(&'n self, name: &'n str) -> Cow<'n, str> {
        self.distinct.get(name).map_or_else(|| shorten(name, self.max_width), Cow::from)
    }
}

/// Each of the sorted names keeps the words in which it first differs from its neighbours. Those that differ only in their
/// parameters or namespaces are numbered.
fn tell_apart<'a>(names: &[&'a str], max_width: usize) -> Vec<(&'a str, String)> {
    let plain: Vec<_> = names.iter().map(|name| plainest(name)).collect();
    let mut words: Vec<_> = plain.iter().map(|name| Words::of(name)).collect();
    for next in 1..words.len() {
        let place = words[next - 1].first_difference(&words[next]);
        words[next - 1..=next].iter_mut().for_each(|name| name.keep(place));
    }
    let mut counts = FxHashMap::<_, usize>::default();
    let short = words.iter().map(|words| {
        let short = words.fit(max_width);
        match *counts.entry(short.clone()).and_modify(|count| *count += 1).or_insert(1) {
            1 => short,
            number => format!("{short} [{number}]"),
        }
    });
    names.iter().copied().zip(short).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn strided(functor: &str) -> String {
        format!(
            "void at::native::elementwise_kernel<(int)128, (int)2, void at::native::gpu_kernel_impl_nocast<at::native::\
             {functor}>(at::TensorIteratorBase &, const T1 &)::[lambda(int) (instance 1)]>(int, T3)"
        )
    }

    #[test]
    fn a_kernel_keeps_what_it_does() {
        let copy = "copy_kernel(at::TensorIteratorBase &)::[lambda() (instance 3)]::operator ()() const::[lambda(float) (instance 2)]";
        let shown =
            [strided("CUDAFunctor_add<long>"), strided(copy)].map(|name| shorten(&name, 90).into_owned());
        assert_eq!(
            shown[0],
            "elementwise_kernel<128, 2, gpu_kernel_impl_nocast<CUDAFunctor_add<long>>::λ(int)>"
        );
        assert_eq!(
            shown[1],
            "elementwise_kernel<128, 2, gpu_kernel_impl_nocast<copy_kernel::λ#2(float)>::λ(int)>"
        );
        assert_eq!(
            shorten(&strided("CUDAFunctor_add<long>"), 50),
            "elementwise_kernel<…<CUDAFunctor_add<…>>::…>"
        );

        let gnu = "void a::(anonymous namespace)::k<4, a::fill(int)::{lambda()#1}::operator()() const::{lambda()#2}, \
                   std::array<char*, 1ul> >(int, std::array<char*, 1ul>)";
        assert_eq!(shorten(gnu, 60), "a::k<4, a::fill::λ#2, std::array<char*, 1ul>>");
        assert_eq!(shorten(gnu, 20), "k<4, fill::λ#2, …>");
        assert_eq!(shorten("std::enable_if<!(false), void>::type a::gemvx<int>(b)", 30), "a::gemvx<int>");
        assert_eq!(shorten("void add(int)", 30), "void add(int)");
    }

    #[test]
    fn names_in_one_table_all_differ() {
        let gemm = |end| {
            format!(
                "sm80_xmma_gemm_f32f32_f32f32_f32_tn_n_tilesize64x256x8_stage3_warpsize1x4x1_ffma_execute_{end}_cublas"
            )
        };
        let overload = |parameter| format!("space::{}({parameter})", "long".repeat(15));
        let names = [gemm("kernel"), gemm("split_k_kernel"), strided("Fill<int>"), strided("Fill<long>")];
        let names = [&names[..], &[overload("int"), overload("long")]].concat();
        let table = ShortNames::new(names.iter().map(String::as_str), 60);
        let shown: BTreeSet<_> = names.iter().map(|name| table.get(name)).collect();
        assert_eq!(shown.len(), names.len(), "{shown:?}");
        assert!(
            table.get(&names[1]).contains("split") && table.get(&names[3]).contains("Fill<long>"),
            "{shown:?}"
        );
    }

    #[test]
    fn any_text_fits() {
        let pieces = [
            "(",
            ")",
            "<",
            ">",
            "::",
            "{lambda(",
            "[lambda()",
            "operator()",
            "}",
            "]",
            "é",
            "_",
            "void ",
            ", ",
            "…",
        ];
        for seed in 0..2000_u64 {
            let pick = |place: u64| (seed * 77 + place).pow(3).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 40;
            let name: String = (0..30).map(|place| pieces[pick(place) as usize % pieces.len()]).collect();
            assert!(width(&shorten(&name, 20)) <= 20, "{name}");
        }
    }
}
