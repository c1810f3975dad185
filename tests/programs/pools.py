"""A hundred ranges in each of four tasks, by fork and by spawn, and in a child with no environment."""

import multiprocessing
import subprocess
import sys

import nvtx


def task(name):
    for _ in range(100):
        with nvtx.annotate(name):
            pass
    return name


if __name__ == "__main__" and len(sys.argv) > 1:
    print(task(sys.argv[1]))
elif __name__ == "__main__":
    for method in ["fork", "spawn"]:
        with multiprocessing.get_context(method).Pool(2) as pool:
            print(pool.map(task, [method] * 4), flush=True)
    subprocess.run([sys.executable, __file__, "bare"], env={}, check=True)
    subprocess.run(["env", "-i", "sh", "-c", '"$0" "$@"', sys.executable, __file__, "wrapped"], check=True)
