"""Checks trace on a real NVIDIA GPU, the most important things first.

Each check is ok, FAILED, or "not run" with the reason. The exit status is 1 if any failed, none ran, or CUDA did not start. Traces, CUPTI's
records and results.json go in the output folder. Set PYTHON to the interpreter that has PyTorch and the other frameworks.
"""

import argparse
import json
import os
import sys
import time
import traceback
from pathlib import Path

from checks import CHECKS
from machine import CannotRun, Machine


def parse_arguments():
    listing = "\n".join(f"  {name:16}{check.__doc__}" for name, check in CHECKS.items())
    parser = argparse.ArgumentParser(
        prog="run",
        description=__doc__,
        epilog=f"checks:\n{listing}",
        formatter_class=argparse.RawTextHelpFormatter,
    )
    parser.add_argument("names", nargs="*", metavar="CHECK", help="the checks to run (default: all)")
    parser.add_argument("--packed", type=Path, required=True, help=argparse.SUPPRESS)
    parser.add_argument(
        "--out", type=Path, default=os.environ.get("OUT", "gpu-results"), help="default: $OUT or gpu-results"
    )
    parser.add_argument("--minutes", type=float, default=9, help="when to stop (default: 9)")
    parser.add_argument(
        "--stand-in", type=Path, metavar="FOLDER", help="test this script, on the stand-in driver there"
    )
    given = parser.parse_args()
    for name in given.names:
        if name not in CHECKS:
            parser.error(f"there is no check {name}; there are {', '.join(CHECKS)}")
    if not (given.packed / "workload").exists():
        parser.error(f"{given.packed} has no workload; run tests/gpu/pack, and copy the folder that it makes")
    try:
        given.out.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        parser.error(f"{error}; name another folder with --out")
    return given


def attempt(machine, name):
    machine.check = name
    try:
        return "ok", CHECKS[name](machine) or ""
    except CannotRun as reason:
        return "not run", str(reason)
    # A slip in one check must not cost the others their turn.
    except Exception:  # noqa: BLE001
        return "FAILED", traceback.format_exc()


def main():
    given = parse_arguments()
    machine = Machine(
        given.packed.resolve(), given.out.resolve(), time.monotonic() + 60 * given.minutes, given.stand_in
    )
    results = {"machine": machine.describe(), "checks": {}}
    print(results["machine"], flush=True)
    for name in given.names or CHECKS:
        start = time.monotonic()
        verdict, detail = attempt(machine, name)
        results["checks"][name] = {"result": verdict, "detail": detail}
        print(f"{verdict:8}{name:16}{time.monotonic() - start:4.0f} s  {detail}", flush=True)
        (given.out / "results.json").write_text(json.dumps(results, indent=1))
    verdicts = [check["result"] for check in results["checks"].values()]
    print(", ".join(f"{verdicts.count(verdict)} {verdict}" for verdict in ["ok", "FAILED", "not run"]))
    has_cuda = results["checks"].get("kernels", {}).get("result") != "not run"
    return 0 if has_cuda and "ok" in verdicts and "FAILED" not in verdicts else 1


if __name__ == "__main__":
    sys.exit(main())
