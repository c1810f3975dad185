//! Tells what a file holds from its first bytes, whatever it is called.

/// How many of a file's first bytes are enough to tell.
pub const HEAD_BYTES: usize = 512;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Content {
    Empty,
    Trace,
    Sqlite,
    Json,
    Gzip,
    Zstd,
    /// A compression that is not built in, by the name of the program that undoes it.
    Compressed(&'static str),
    /// What it is, and the command that unpacks it.
    Archive(&'static str, &'static str),
    NsightReport,
    Perf,
    /// A recording of another tool, and how to get one that can be imported.
    Unread(&'static str, &'static str),
    /// Text as Windows PowerShell saves it.
    Utf16,
    /// Something that no command reads, and what it is.
    Foreign(&'static str),
    Unknown,
}

/// Each kind's offset and magic number.
const SIGNATURES: &[(usize, &[u8], Content)] = &[
    (0, b"\x89TRACE", Content::Trace),
    (0, b"SQLite format 3\0", Content::Sqlite),
    (0, b"\x1f\x8b", Content::Gzip),
    (0, b"\x28\xb5\x2f\xfd", Content::Zstd),
    // The skippable frame with which pzstd begins.
    (0, b"\x50\x2a\x4d\x18", Content::Zstd),
    (0, b"\xfd7zXZ\0", Content::Compressed("xz")),
    (0, b"\x5d\0\0", Content::Compressed("lzma")),
    (0, b"BZh", Content::Compressed("bzip2")),
    (0, b"\x04\x22\x4d\x18", Content::Compressed("lz4")),
    (0, b"PK\x03\x04", Content::Archive("a zip archive", "unzip")),
    (0, b"7z\xbc\xaf\x27\x1c", Content::Archive("a 7-Zip archive", "7z x")),
    (257, b"ustar", Content::Archive("a tar archive", "tar -xf")),
    (0, b"NVIDIA Tegra Profiler Report", Content::NsightReport),
    (0, b"PERFILE2", Content::Perf),
    (
        0,
        b"2ELIFREP",
        Content::Unread("a recording of perf from a big-endian machine", "read it there, with `perf report`"),
    ),
    (
        0,
        b"PERFFILE",
        Content::Unread("a recording of a perf from before Linux 3.4", "record it again with a newer perf"),
    ),
    (
        0,
        b"NVR\0",
        Content::Unread("a report of Nsight Compute", "it has no timeline, so open it with `ncu --import`"),
    ),
    (
        0,
        b"\x17\x08\x44tracing",
        Content::Unread(
            "a recording of trace-cmd",
            "open it in KernelShark, or record with `perf record` or `trace record`",
        ),
    ),
    (0, b"\xc1\x1f\xfc\xc1", Content::Unread("a CTF stream, as LTTng writes", "read it with babeltrace2")),
    (
        0,
        b"# ========\n# captured on",
        Content::Unread("the text of `perf script`", "give `trace import` the perf.data that it came from"),
    ),
    (0, b"PAR1", Content::Foreign("a Parquet file")),
    (0, b"\x7fELF", Content::Foreign("a program")),
    (0, b"version https://git-lfs", Content::Foreign("a Git LFS pointer, which `git lfs pull` replaces")),
    (0, b"\xff\xfe", Content::Utf16),
    (0, b"\xfe\xff", Content::Utf16),
];

impl Content {
    pub fn of(head: &[u8]) -> Self {
        if head.is_empty() {
            return Self::Empty;
        }
        let found = SIGNATURES
            .iter()
            .find(|(offset, magic, _)| head.get(*offset..).is_some_and(|rest| rest.starts_with(magic)));
        let text = head.strip_prefix("\u{feff}".as_bytes()).unwrap_or(head).trim_ascii_start();
        match (found, text.first()) {
            (Some(&(.., content)), _) => content,
            (None, Some(b'{' | b'[')) => Self::Json,
            // Nothing else that is read can begin with this much white space.
            (None, None) if head.len() == HEAD_BYTES => Self::Json,
            _ => Self::Unknown,
        }
    }

    /// Why a command that reads `wanted`, which is a trace or a database, cannot read this. Also what to do.
    /// The command that reads databases reads JSON too.
    pub fn refusal(self, wanted: Self) -> String {
        const EXPORT: &str = "`nsys export --type sqlite FILE.nsys-rep`";
        let (noun, advice) = match wanted {
            Self::Sqlite => (
                "an SQLite database, a Chrome trace or a perf.data",
                format!(
                    "make one with {EXPORT}, with `perf record`, or with torch.profiler's `export_chrome_trace`"
                ),
            ),
            _ => ("a trace", "give a file that `trace record` wrote".into()),
        };
        match self {
            Self::Empty => "it is empty; make it again, or copy it again if it was copied".into(),
            Self::Trace => {
                format!("it is not {noun} but a trace already; give it to `trace stats` or `trace view`")
            }
            Self::Sqlite => {
                format!("it is not {noun} but an SQLite database; convert it with `trace import`")
            }
            Self::Json => {
                format!("it is not {noun} but JSON; if it is a Chrome trace, convert it with `trace import`")
            }
            Self::Utf16 => format!(
                "it is not {noun} but text in UTF-16; \
                 if it is JSON, convert it with `iconv -f UTF-16 -t UTF-8`, and then with `trace import`"
            ),
            Self::Gzip | Self::Zstd => "it is compressed many times over; decompress it first".into(),
            Self::Compressed(program) => format!(
                "it is compressed with {program}, and only gzip and zstd are built in; \
                 decompress it with `{program} -d`, or give `<({program} -dc FILE)` in its place"
            ),
            Self::Archive(what, command) => {
                format!("it is {what}; unpack it with `{command}`, and give a file from inside it")
            }
            Self::NsightReport => format!(
                "it is not {noun} but a report of Nsight Systems; convert it with `trace import`, which runs {EXPORT}"
            ),
            Self::Perf => format!("it is not {noun} but a recording of perf; convert it with `trace import`"),
            Self::Unread(what, advice) => format!("it is {what}, which trace cannot read; {advice}"),
            Self::Foreign(what) => format!("it is not {noun} but {what}; {advice}"),
            Self::Unknown => format!("it is not {noun}; {advice}"),
        }
    }
}
