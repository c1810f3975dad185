#!/usr/bin/env python3
"""Runs another project's tests with and without trace, and prints each test whose result differs.

It fails if any does, or if no test ran and passed. It takes minutes, so CI leaves it out. Install Debian's package
of the suite first. TRACE names the binary, which is otherwise the release build.

    tests/suites.py stress-ng [STRESSOR...]
    tests/suites.py piglit-gl|piglit-cl [PATTERN...]
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

TRACE = os.environ.get("TRACE", str(Path(__file__).resolve().parent.parent / "target/release/trace"))

# These touch only their own processes, memory and files.
STRESSORS = """
    alarm clone close context cpu dup dynlib env eventfd exec exit-group fault fifo flock fork futex getrandom
    itimer longjmp malloc memfd mmap mprotect mremap msync mutex nanosleep open pipe poll pthread qsort rlimit
    sem sigabrt sigchld sigfd sigfpe signal signest sigpending sigpipe sigq sigrt sigsegv sigsuspend sigtrap sleep
    sockpair switch timer timerfd vfork wait yield zombie
"""
PIGLIT_PROFILES = {"piglit-gl": "quick_gl", "piglit-cl": "quick_cl"}
# Without -noreset, the server restarts whenever its last client leaves, and turns the next one away.
DISPLAY = ["xvfb-run", "-a", "-s", "-noreset -screen 0 1280x1024x24"]


def stress(prefix, work, stressors):
    results = {}
    for name in stressors or STRESSORS.split():
        command = ["stress-ng", f"--{name}", "1", f"--{name}-ops", "200", "--timeout", "2", "--verify"]
        with open(work / f"{name}.log", "w") as log:
            status = subprocess.call([*prefix, *command], cwd=work, stdout=log, stderr=log)
        results[name] = "pass" if status == 0 else f"exit {status}"
    return results


def piglit(prefix, work, profile, patterns):
    filters = [word for pattern in patterns for word in ("-t", pattern)]
    command = ["piglit", "run", "--timeout", "120", "-p", "glx", *filters, profile, str(work / "results")]
    with open(work / "log", "w") as log:
        environment = {**os.environ, "PIGLIT_COMPRESSION": "none"}
        subprocess.call([*DISPLAY, *prefix, *command], env=environment, stdout=log, stderr=log)
    report = work / "results/results.json"
    tests = json.loads(report.read_text())["tests"] if report.exists() else {}
    return {name: test["result"] for name, test in tests.items()}


def main():
    suite, *chosen = sys.argv[1:] or [""]
    if suite != "stress-ng" and suite not in PIGLIT_PROFILES:
        sys.exit(__doc__)
    package = "piglit" if suite in PIGLIT_PROFILES else suite
    if not shutil.which(package):
        sys.exit(f"{package} is missing; install it with `apt install {package}`")
    work = Path(tempfile.mkdtemp())
    print(f"the logs are in {work}")
    runs = []
    for name, prefix in [("untraced", []), ("traced", [TRACE, "record", "-f", "-o", str(work / "out")])]:
        (work / name).mkdir()
        if suite in PIGLIT_PROFILES:
            results = piglit(prefix, work / name, PIGLIT_PROFILES[suite], chosen)
        else:
            results = stress(prefix, work / name, chosen)
        passed = list(results.values()).count("pass")
        print(f"{name}: {len(results)} tests, of which {passed} passed")
        if passed == 0:
            sys.exit(f"{name}: no test ran and passed")
        runs.append(results)
    untraced, traced = runs
    different = [test for test in sorted({*untraced, *traced}) if untraced.get(test) != traced.get(test)]
    for test in different:
        print(f"{test}: {untraced.get(test)} untraced, but {traced.get(test)} traced")
    sys.exit(bool(different))


main()
