#!/usr/bin/env python3
"""Writes the tables of wrapped functions in vocabulary/src/apis/functions from Khronos's definitions.

A line is a function's name and a letter for each argument: `i` for an integer or pointer, `f` for
floating point, and `e` for the place where an OpenCL command returns its event. A final `>f` marks
a floating-point result. That is all that the agent needs to pass a call on unchanged.

It reads the installed definitions, or newer ones from the folders that it is given, and removes no function.
With --check, it writes nothing, and fails if a definition is missing from a table or differs.
"""

import argparse
import re
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

TABLES = Path(__file__).resolve().parent.parent / "vocabulary/src/apis/functions"

FLOATS = re.compile(r"\s*(GL)?(float|double|clampf|clampd)\s+\w+\s*")


def preprocess(source: str, headers: Path) -> str:
    command = ["cc", "-E", "-P", f"-I{headers}", "-x", "c", "-"]
    return subprocess.run(command, input=source, capture_output=True, text=True, check=True).stdout


def read_registry(path: Path) -> dict[str, str]:
    shapes: dict[str, str] = {}
    aliases: dict[str, str] = {}
    for command in ElementTree.parse(path).iterfind("commands/command"):
        if alias := command.get("alias"):
            aliases[command.attrib["name"]] = alias
            continue
        # Vulkan SC has variants of some commands and parameters.
        parts = [part for part in command if part.tag in ("proto", "param") and part.get("api") != "vulkansc"]
        result, *parameters = ("f" if FLOATS.fullmatch("".join(part.itertext())) else "i" for part in parts)
        shapes.setdefault(command.findtext("proto/name", ""), "".join(parameters) + ">f" * (result == "f"))
    return shapes | {name: shapes[alias] for name, alias in aliases.items()}


def opengl(registries: Path, headers: Path) -> dict[str, str]:
    """Reads the registries of GL, GLES and GLX, and the headers that Khronos generates from EGL's."""
    shapes: dict[str, str] = {}
    for registry in ("gl.xml", "glx.xml"):
        shapes |= read_registry(registries / registry)
    text = preprocess(
        "#define EGL_EGLEXT_PROTOTYPES\n#include <EGL/egl.h>\n#include <EGL/eglext.h>\n", headers
    )
    for name, listed in re.findall(r"\b(egl[A-Z]\w+)\s*\(([^()]*)\)\s*;", text):
        shapes[name] = "" if listed == "void" else "i" * len(listed.split(","))
    return shapes


def opencl(headers: Path) -> dict[str, str]:
    """Reads the OpenCL headers, which Khronos generates from its registry."""
    source = "#define CL_TARGET_OPENCL_VERSION 300\n#define CL_USE_DEPRECATED_OPENCL_1_0_APIS\n"
    source += "".join(f"#include <CL/{name}.h>\n" for name in ("cl", "cl_ext", "cl_gl", "cl_egl"))
    text = preprocess(source, headers)
    shapes = {}
    for name, parameters in re.findall(r"extern\s[^;()]*?\b(cl[A-Z]\w+)\s*\(((?:[^()]|\([^()]*\))*)\)", text):
        # A callback's own parameters do not count.
        flat = re.sub(r"\([^()]*\)", "*", parameters)
        shapes[name] = "".join(
            opencl_letter(name, part.strip()) for part in flat.split(",") if part.strip() != "void"
        )
        # Later drafts of cl_khr_command_buffer gave each command a list of properties. A word too many
        # does an older driver no harm, and one too few would break a newer one.
        if name.startswith("clCommand") and "properties" not in parameters:
            shapes[name] += "i"
    return shapes


def opencl_letter(function: str, parameter: str) -> str:
    if function.startswith("clEnqueue") and re.fullmatch(r"cl_event\s*\*\s*\w*", parameter):
        return "e"
    return "f" if re.fullmatch(r"(cl_)?(float|double)\s+\w+", parameter) else "i"


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--check", action="store_true")
    parser.add_argument("--headers", type=Path, default="/usr/include", help="has the CL and EGL folders")
    parser.add_argument(
        "--opengl", type=Path, default="/usr/share/khronos-api", help="has gl.xml and glx.xml"
    )
    parser.add_argument("--vulkan", type=Path, default="/usr/share/vulkan/registry", help="has vk.xml")
    given = parser.parse_args()
    tables = {
        "opencl": opencl(given.headers),
        "opengl": opengl(given.opengl, given.headers),
        "vulkan": read_registry(given.vulkan / "vk.xml"),
    }
    stale = []
    for api, shapes in tables.items():
        path = TABLES / f"{api}.txt"
        known = {
            name: shape for name, _, shape in (line.partition(" ") for line in path.read_text().splitlines())
        }
        lines = [f"{name} {shape}".rstrip() for name, shape in sorted((known | shapes).items())]
        if given.check:
            stale += sorted(set(lines) - set(path.read_text().splitlines()))
        else:
            path.write_text("\n".join(lines) + "\n")
    for line in stale:
        print(f"not in the committed table: {line}", file=sys.stderr)
    return 1 if stale else 0


if __name__ == "__main__":
    sys.exit(main())
