#!/usr/bin/env python3
"""Writes the agent's bindings to C headers, with bindgen.

A folder of the agent that has a `bindings.h` gets a `generated.rs` beside it. Only the structs and constants
that the folder's code mentions are kept, with whatever those need. So to use a new one, write the code that
uses it, and then run this.

It needs Debian's bindgen and libc6-dev-arm64-cross, and the headers that tests/install fetches.
"""

import json
import re
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
TOOLS = ROOT / "target/test-tools"
ARCHITECTURES = {
    "x86_64": ["--target=x86_64-linux-gnu"],
    "aarch64": ["--target=aarch64-linux-gnu", "-isystem/usr/aarch64-linux-gnu/include"],
}
BINDGEN = [
    "bindgen",
    "--ignore-functions",
    "--no-doc-comments",
    "--no-layout-tests",
    "--no-derive-debug",
    "--no-prepend-enum-name",
    "--with-derive-default",
    "--size_t-is-usize",
    "--use-core",
    "--ctypes-prefix=core::ffi",
]
PREAMBLE = """//! Written by `tools/generate_bindings.py` from `bindings.h`. Do not edit it.

#![allow(dead_code, non_camel_case_types, non_snake_case, non_upper_case_globals, clippy::all)]
#![allow(clippy::undocumented_unsafe_blocks)]

"""
ITEM = re.compile(
    r"(?:^#\[.*\n)*^(?:pub (?:const|type) (?s:.*?);|pub struct .*;|(?:pub|impl Default).*\{\n(?s:.*?)^\})\n",
    re.MULTILINE,
)
ITEM_NAME = re.compile(r"^(?:pub (?:const|type|struct|union)|impl Default for) (\w+)", re.MULTILINE)
WORD = re.compile(r"\w+")


def run(*command: str | Path) -> str:
    return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout


def itt_folders() -> list[Path]:
    """Intel publishes ITT's private headers only with its source, which its crate holds."""
    metadata = json.loads(
        run("cargo", "metadata", "--format-version=1", "--manifest-path", ROOT / "Cargo.toml")
    )
    found = next(package for package in metadata["packages"] if package["name"] == "ittapi-sys")
    library = Path(found["manifest_path"]).parent / "c-library"
    return [library / "include", library / "src/ittnotify"]


def translate(header: Path, flags: list[str]) -> str:
    text = run(*BINDGEN, header, "--", *flags)
    # bindgen cannot evaluate a macro that has a cast, so a header restates each as a constant with this prefix.
    text = text.replace("pub const VALUE_OF_", "pub const ")
    text = re.sub(r"^pub use self::(\w+) as (\w+);", r"pub type \2 = \1;", text, flags=re.MULTILINE)
    # Rust cannot both pack and align a struct. The agent only reads the fields of such structs, through pointers.
    text = re.sub(r"(#\[repr\(C, packed.*\n)#\[repr\(align.*\n", r"\1", text)
    # Its sign is all that would differ between architectures in NVTX's bindings.
    text = re.sub(r"^pub type wchar_t = .*", "pub type wchar_t = u32;", text, flags=re.MULTILINE)
    # The agent never looks behind a handle, and keeps handles in tables that threads share.
    return re.sub(
        r"^pub type (\w+) = \*mut (?:\1_T|\w+_st|_cl_\w+);", r"pub type \1 = usize;", text, flags=re.MULTILINE
    )


def keep_used(bindings: str, code: str) -> str:
    """The items that the code mentions, and those that they mention in turn, in the headers' order."""
    items = [(match.group(1), item) for item in ITEM.findall(bindings) if (match := ITEM_NAME.search(item))]
    needs: dict[str, set[str]] = {}
    for name, item in items:
        # A field's or a parameter's name is not a mention.
        needs.setdefault(name, set()).update(WORD.findall(re.sub(r"\b\w+:(?!:)", "", item)))
    used: set[str] = set()
    wanted = set(WORD.findall(code))
    while new := (wanted & needs.keys()) - used:
        used |= new
        wanted = set().union(*(needs[name] for name in new))
    return "".join(item for name, item in items if name in used)


def code_in(folder: Path) -> str:
    """The hand-written code that may use a folder's bindings, without its comments and strings."""
    files = (path for path in folder.rglob("*.rs") if not path.name.startswith("generated"))
    return re.sub(r'//.*|"(?:[^"\\]|\\(?s:.))*"', "", "".join(path.read_text() for path in files))


def main() -> None:
    includes = [f"-isystem{folder}" for folder in [TOOLS / "include", TOOLS / "cuda13/nvidia/cu13/include"]]
    includes += [f"-isystem{folder}" for folder in itt_folders()]
    for header in sorted(ROOT.glob("*/src/**/bindings.h")):
        # Linux's bindings serve the whole agent.
        code = code_in(header.parent.parent if header.parent.name == "sys" else header.parent)
        by_architecture = {
            architecture: keep_used(translate(header, flags + includes), code)
            for architecture, flags in ARCHITECTURES.items()
        }
        for stale in header.parent.glob("generated*.rs"):
            stale.unlink()
        if len(set(by_architecture.values())) == 1:
            outputs = {"generated.rs": by_architecture["x86_64"]}
        else:
            outputs = {f"generated_{name}.rs": text for name, text in by_architecture.items()}
        for name, text in outputs.items():
            header.with_name(name).write_text(PREAMBLE + text)
            run("rustfmt", "--edition=2024", header.with_name(name))


if __name__ == "__main__":
    main()
