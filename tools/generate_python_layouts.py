#!/usr/bin/env python3
"""generate_python_layouts.py PYTHON...: writes where each version of CPython keeps its threads and frames.

Give it one interpreter of each supported version, with its headers, as `tests/install` fetches them:

    tools/generate_python_layouts.py target/test-tools/pythons/*/bin/python

It compiles a small program against each one's private headers, and that prints the offsets.
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

OUTPUT = Path(__file__).resolve().parent.parent / "protocol/src/python/generated.rs"
RUNTIME, INTERPRETER, THREAD, CODE = "_PyRuntimeState", "PyInterpreterState", "PyThreadState", "PyCodeObject"
GIL = "struct _gil_runtime_state"
# Where in a string's state its width is, in bits, counted from the start of the object.
KIND_BIT = """({
    PyASCIIObject text = {0};
    size_t bit = 0;
    text.state.kind = 1;
    while (!(((char *)&text)[bit / 8] >> bit % 8 & 1)) bit++;
    bit;
})"""


class Field(NamedTuple):
    name: str
    doc: str
    # A C expression, or nothing in a version that lacks the field.
    offset: str = ""
    # Its member of _Py_DebugOffsets, in a version that has that.
    published: str = ""


def fields(minor: int, free_threaded: bool) -> list[Field]:
    def at(struct: str, member: str, first: int = 0, last: int = 99) -> str:
        return f"offsetof({struct}, {member})" if first <= minor <= last else ""

    def by_version(*choices: tuple[int, str]) -> str:
        return [text for first, text in choices if first <= minor][-1]

    frame = by_version((0, "PyFrameObject"), (11, "_PyInterpreterFrame"))
    run = by_version((0, "CFrame"), (11, "_PyCFrame"))
    copies = 14 if free_threaded else 99
    instruction = by_version((0, "f_lasti"), (11, "prev_instr"), (13, "instr_ptr"))
    lines = by_version((0, "co_lnotab"), (10, "co_linetable"))
    return [
        Field("RuntimeInterpreters", "", at(RUNTIME, "interpreters.head"), "runtime_state.interpreters_head"),
        Field("RuntimeGil", "The GIL itself.", at(RUNTIME, "ceval.gil", last=11)),
        Field("InterpreterNext", "", at(INTERPRETER, "next"), "interpreter_state.next"),
        Field(
            "InterpreterThreads",
            "",
            at(INTERPRETER, by_version((0, "tstate_head"), (11, "threads.head"))),
            "interpreter_state.threads_head",
        ),
        Field(
            "InterpreterGil",
            "A pointer to the GIL.",
            at(INTERPRETER, "ceval.gil", first=12),
            "interpreter_state.ceval_gil",
        ),
        Field("InterpreterGc", "", at(INTERPRETER, "gc"), "interpreter_state.gc"),
        Field("GcCollecting", "", at("struct _gc_runtime_state", "collecting"), "gc.collecting"),
        Field("GilHolder", "", at(GIL, "last_holder")),
        Field("GilLocked", "", at(GIL, "locked")),
        Field("ThreadNext", "", at(THREAD, "next"), "thread_state.next"),
        Field("ThreadInterpreter", "", at(THREAD, "interp"), "thread_state.interp"),
        Field("ThreadPthread", "", at(THREAD, "thread_id"), "thread_state.thread_id"),
        Field("ThreadTid", "", at(THREAD, "native_thread_id", first=11), "thread_state.native_thread_id"),
        Field("ThreadAttached", "It is 1 while the thread may run Python.", at(THREAD, "state", first=13)),
        Field(
            "ThreadFrame",
            "",
            at(THREAD, "frame", last=10) or at(THREAD, "current_frame", first=13),
            "thread_state.current_frame",
        ),
        Field(
            "ThreadRun", "Its innermost `cframe`, which is on the native stack.", at(THREAD, "cframe", 10, 12)
        ),
        Field("RunPrevious", "", at(run, "previous", 10, 12)),
        Field("RunFrame", "", at(run, "current_frame", 11, 12)),
        Field(
            "FramePrevious",
            "",
            at(frame, by_version((0, "f_back"), (11, "previous"))),
            "interpreter_frame.previous",
        ),
        Field(
            "FrameCode",
            "",
            at(frame, by_version((0, "f_code"), (13, "f_executable"))),
            "interpreter_frame.executable",
        ),
        Field(
            "FrameInstruction",
            "A number before 3.11, and then a pointer.",
            at(frame, instruction),
            "interpreter_frame.instr_ptr",
        ),
        Field("FrameOwner", "", at(frame, "owner", first=12), "interpreter_frame.owner"),
        Field("FrameIsEntry", "", at(frame, "is_entry", 11, 11)),
        Field(
            "FrameLocals",
            "",
            at(frame, by_version((0, "f_localsplus"), (11, "localsplus"))),
            "interpreter_frame.localsplus",
        ),
        Field(
            "FrameCopy",
            "Which thread's copy of the instructions it runs.",
            at(frame, "tlbc_index", first=copies),
            "interpreter_frame.tlbc_index",
        ),
        Field("CodeCopies", "", at(CODE, "co_tlbc", first=copies), "code_object.co_tlbc"),
        Field("CodeFile", "", at(CODE, "co_filename"), "code_object.filename"),
        Field("CodeName", "", at(CODE, "co_name"), "code_object.name"),
        Field("CodeQualifiedName", "", at(CODE, "co_qualname", first=11), "code_object.qualname"),
        Field("CodeFirstLine", "", at(CODE, "co_firstlineno"), "code_object.firstlineno"),
        Field("CodeLines", "", at(CODE, lines), "code_object.linetable"),
        Field("CodeInstructions", "", at(CODE, "co_code_adaptive", first=11), "code_object.co_code_adaptive"),
        Field("CodeLocalCount", "", at(CODE, "co_nlocals", last=10)),
        Field("CodeCellNames", "", at(CODE, "co_cellvars", last=10)),
        Field(
            "CodeCellArguments",
            "For each cell, the argument that it holds.",
            at(CODE, "co_cell2arg", last=10),
        ),
        Field("ObjectType", "", at("PyObject", "ob_type"), "pyobject.ob_type"),
        Field("TypeName", "", at("PyTypeObject", "tp_name"), "type_object.tp_name"),
        Field("CellValue", "", at("PyCellObject", "ob_ref")),
        Field("DictVersion", "It differs for each new dict.", at("PyDictObject", "ma_version_tag", last=13)),
        Field("Length", "Of bytes or a tuple.", at("PyVarObject", "ob_size"), "bytes_object.ob_size"),
        Field("BytesData", "", at("PyBytesObject", "ob_sval"), "bytes_object.ob_sval"),
        Field("StringLength", "", at("PyASCIIObject", "length"), "unicode_object.length"),
        Field("StringKindBit", "In bits. Its width takes three, and `compact` and `ascii` follow.", KIND_BIT),
        Field("AsciiData", "", "sizeof(PyASCIIObject)", "unicode_object.asciiobject_size"),
        Field("CompactData", "", "sizeof(PyCompactUnicodeObject)"),
    ]


def run(*command: str | Path) -> str:
    return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout


def describe(python: str) -> tuple[tuple[int, bool], str]:
    """A version, and its entry in the table."""
    facts = "[sys.version_info.minor, 't' in sys.abiflags, sysconfig.get_path('include')]"
    minor, free_threaded, include = json.loads(
        run(python, "-c", f"import json, sys, sysconfig; print(json.dumps({facts}))")
    )
    private = Path(include, "internal")
    wanted = ["runtime", "interp", "frame", "interpframe_structs"]
    lines = [
        "#define Py_BUILD_CORE",
        "#include <Python.h>",
        "#include <frameobject.h>",
        "#include <stddef.h>",
    ]
    lines += [f'#include "{header}"' for name in wanted if (header := private / f"pycore_{name}.h").exists()]
    lines.append("int main(void) {")
    for field in fields(minor, free_threaded):
        is_published = minor >= 13 and field.offset and field.published
        place = f"offsetof(_Py_DebugOffsets, {field.published})" if is_published else "0"
        lines.append(f'printf("%zu %zu\\n", (size_t){field.offset or 0}, (size_t){place});')
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "probe.c").write_text("\n".join([*lines, "}"]))
        run("cc", "-w", f"-I{include}", f"-I{private}/mimalloc", "-o", f"{folder}/probe", f"{folder}/probe.c")
        offsets, places = zip(*map(str.split, run(f"{folder}/probe").splitlines()), strict=True)
    entry = f"""KnownVersion {{
        minor: {minor}, is_free_threaded: {str(free_threaded).lower()},
        offsets: [{", ".join(offsets)}], published_at: [{", ".join(places)}],
    }},"""
    return (minor, free_threaded), entry


def main() -> None:
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    versions, names = dict(map(describe, sys.argv[1:])), fields(14, True)
    variants = "".join(
        f"/// {field.doc}\n{field.name}," if field.doc else f"{field.name}," for field in names
    )
    OUTPUT.write_text(
        f"""//! Written by `tools/generate_python_layouts.py` from CPython's headers. Do not edit it.

        /// A member of one of CPython's structs. The name begins with the struct's.
        #[derive(Clone, Copy)]
        pub enum Field {{ {variants.replace(",/// ", "," + chr(10) + "/// ")} }}

        pub const FIELD_COUNT: usize = {len(names)};

        pub struct KnownVersion {{
            pub minor: u8,
            pub is_free_threaded: bool,
            /// By field. It is 0 for a field that this version lacks.
            pub offsets: [u32; FIELD_COUNT],
            /// By field: where in `_PyRuntime` the interpreter itself states that offset, or 0.
            pub published_at: [u32; FIELD_COUNT],
        }}

        pub const KNOWN_VERSIONS: &[KnownVersion] = &[{"".join(versions[key] for key in sorted(versions))}];
        """
    )
    run("rustfmt", "--edition=2024", OUTPUT)


if __name__ == "__main__":
    main()
