#!/usr/bin/env python3
"""record.py NAME [FLAG...]: adds NAME.trace here, with every kind of event, and what today's build reads from it.

Run it as root when the format gains something, after `tests/install` and `cargo build`. Never change a trace that is here.
With only the name of a trace that is here, such as one from another architecture, it writes what is read from that.
v1-attributes.trace is such a one: it is the trace of tests/cli/invented.rs, with attributes, links and descriptions.
A NAME with "python" in it records Python and PyTorch instead, with the counters of the stand-in for NVML.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

HERE = Path(__file__).resolve().parent
ROOT, TARGET = HERE.parent.parent, HERE / sys.argv[1]
TRACE, PROGRAMS, TOOLS = ROOT / "target/debug/trace", ROOT / "tests/programs", ROOT / "target/test-tools"
BUILDS = {
    "libcuda.so.1": "cuda/driver.c -shared -fPIC -Wl,-soname,libcuda.so.1",
    "libcupti.so": "cuda/cupti.c -shared -fPIC libcuda.so.1",
    "cuda": "cuda/program.c libcuda.so.1",
    "libnvidia-ml.so.1": "cuda/nvml.c -shared -fPIC",
    "nvtx": "nvtx_forms.c",
    "phases": "phases.c",
    "opencl": "opencl.c -lOpenCL",
    "opengl": "gl_es.c -lEGL -lGLESv2",
    "vulkan": "vulkan.c -lvulkan",
}
SCRIPT = "./cuda all 3; ./cuda oddities 1; ./nvtx; ./opencl commands; ./opengl 3; ./vulkan; (echo push stuck; echo spin 50; echo hang) | timeout 0.3 ./phases"
SETUP = "hostname golden"
if "python" in TARGET.name:
    # The mount keeps this checkout's path out of the trace.
    SETUP += f" && mount --bind {TOOLS}/pythons/3.12 /mnt && cp {PROGRAMS}/*.py . && export LD_LIBRARY_PATH=."
    SCRIPT = "./cuda all 3; /mnt/bin/python train.py 2; /mnt/bin/python python_cases.py contend"

if not TARGET.with_suffix(".trace").exists():
    with tempfile.TemporaryDirectory() as folder:
        includes = [f"-isystem{TOOLS}/include", f"-isystem{TOOLS}/cuda13/nvidia/cu13/include"]
        for output, words in BUILDS.items():
            source, *flags = words.split()
            compiler = [
                "cc",
                "-O2",
                "-g",
                f"-ffile-prefix-map={ROOT}=.",
                "-D_GNU_SOURCE",
                "-Wl,-rpath,$ORIGIN",
                *includes,
            ]
            subprocess.check_call([*compiler, "-o", output, PROGRAMS / source, *flags], cwd=folder)
        record = [
            TRACE,
            "record",
            "-o",
            TARGET,
            "--cupti",
            ".",
            "--sampling-frequency",
            "100",
            "--osrt-threshold",
            "2ms",
        ]
        unnamed = ["unshare", "--uts", "--mount", "sh", "-c", f'{SETUP} && exec "$@"', "-"]
        subprocess.run([*unnamed, *record, *sys.argv[2:], "sh", "-c", SCRIPT], cwd=folder, check=False)

for ending, command in [(".json.xz", "stats -f json"), (".jsonl.xz", "export --format jsonl")]:
    output = subprocess.check_output([TRACE, *command.split(), f"{TARGET.name}.trace"], cwd=HERE)
    TARGET.with_suffix(ending).write_bytes(subprocess.check_output(["xz", "-9"], input=output))
