//! `trace export --format html`: the viewer's page and the server's answers, in one file.
//!
//! The answers are compressed and written in base64, so nothing that a trace says is ever read as markup.

use crate::failure::{Failure, finish_writing};
use crate::view::page_files::FILES;
use crate::{inputs, output};
use base64::prelude::{BASE64_STANDARD, Engine};
use flate2::Compression;
use flate2::write::GzEncoder;
use std::io::{self, IsTerminal, Write};
use std::path::{Path, PathBuf};
use trace_analysis::{Input, Selection, Timeline};

/// Many mail servers refuse more.
const MAX_BYTES: usize = 20_000_000;
/// The page may run only what is in it, and may connect to nothing.
const POLICY: &str =
    "default-src 'none'; script-src 'unsafe-inline' data:; style-src 'unsafe-inline'; img-src data:";

fn file(wanted: &str) -> &'static str {
    FILES.iter().find(|(name, _)| *name == wanted).map_or("", |(_, text)| text)
}

/// A page on disk cannot load modules from other files, so each is given as a data URL, under its bare name.
fn import_map() -> String {
    let modules = FILES.iter().filter(|(name, _)| name.ends_with(".js")).map(|(name, text)| {
        let text = BASE64_STANDARD.encode(text.replace(" from \"./", " from \""));
        (*name, format!("data:text/javascript;charset=utf-8;base64,{text}"))
    });
    serde_json::json!({"imports": modules.collect::<serde_json::Value>()}).to_string()
}

fn page_with(answers: &str) -> String {
    let mut packed = GzEncoder::new(Vec::new(), Compression::new(4));
    // Writing to memory cannot fail.
    let packed = packed.write_all(answers.as_bytes()).and_then(|()| packed.finish()).unwrap_or_default();
    let scripts = [
        format!(r#"<meta http-equiv="Content-Security-Policy" content="{POLICY}" />"#),
        format!(r#"<script type="importmap">{}</script>"#, import_map()),
        r#"<script type="module">import "main.js";</script>"#.into(),
        format!(r#"<script id="stored" type="text/plain">{}</script>"#, BASE64_STANDARD.encode(packed)),
    ];
    let inline = |page: String, &(name, text): &(&str, &str)| {
        page.replace(
            &format!(r#"<link rel="stylesheet" href="{name}" />"#),
            &format!("<style>{text}</style>"),
        )
    };
    let page = FILES.iter().fold(file("index.html").into(), inline);
    page.replace(r#"<script type="module" src="main.js"></script>"#, &scripts.concat())
}

/// `source` is the path of `input`.
pub fn run(
    input: Input,
    source: &Path,
    selection: &Selection,
    output: Option<PathBuf>,
    replace: bool,
) -> Result<u8, Failure> {
    if !(selection.pids.is_empty()
        && selection.tids.is_empty()
        && selection.rank.is_none()
        && selection.within.is_none())
    {
        return Err(Failure::usage(
            "a page has every process and thread; choose a part of the trace with --from and --to".into(),
        ));
    }
    let timeline = Timeline::new(vec![input]);
    let page = || {
        let made = timeline.stored(selection, MAX_BYTES, page_with);
        made.map_err(|why| Failure::usage(format!("cannot export {}: {why}", source.display())))
    };
    match output {
        None if io::stdout().is_terminal() => {
            return Err(Failure::usage("name a file for the page with -o".into()));
        }
        None => drop(finish_writing(io::stdout().write_all(page()?.as_bytes()), "the page")?),
        Some(path) => output::file(&path, replace, &[source.into()], |mut file, _| {
            file.write_all(page()?.as_bytes()).map_err(output::cannot_write(&path))
        })?,
    }
    inputs::repeat_warnings(timeline.inputs());
    Ok(0)
}
