"""ITT tasks through Intel's own package, beside NVTX ranges of the same names. The argument is a step's length in ms."""

import os
import sys
import threading
import time

import ittapi
import nvtx

early = ittapi.task("step", domain="solver")
for _ in range(10):
    # The last task's domain and name are made after ITT has loaded the agent, and the first's before.
    with early, nvtx.annotate("step", domain="solver"), ittapi.task("inner <b>", domain="io"):
        time.sleep(int(sys.argv[1]) / 1000)

requests = [ittapi.overlapped_task(f"request {number}", domain="solver") for number in range(3)]
for request in requests:
    request.begin()


def finish():
    ittapi.thread_set_name("finisher")
    with ittapi.task("finishing"):
        for request in requests:
            request.end()


finisher = threading.Thread(target=finish)
finisher.start()
finisher.join()

if os.fork() == 0:
    with ittapi.task("child"):
        pass
    os._exit(0)
os.wait()
print("done")
