"""python_cases.py MODE: Python that runs in threads and in other processes, waits, and collects garbage."""

import ctypes
import gc
import multiprocessing
import os
import sys
import threading
import time


def work(seconds):
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        sum(range(300))  # line of work


def in_thread():
    work(0.3)


def in_fork():
    work(0.3)


def in_spawn():
    work(0.3)


def workers():
    for start, target in [
        (threading.Thread, in_thread),
        (multiprocessing.get_context("fork").Process, in_fork),
        (multiprocessing.get_context("spawn").Process, in_spawn),
    ]:
        worker = start(target=target)
        worker.start()
        worker.join()


def hog():
    work(0.6)


def contend():
    threads = [threading.Thread(target=hog) for _ in range(2)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()


def nap():
    for _ in range(5):
        time.sleep(0.002)  # line of the first nap
    for _ in range(3):
        time.sleep(0.002)  # line of the second nap


def collect():
    kept = [[number] for number in range(200_000)]
    end = time.thread_time() + 0.3
    while kept and time.thread_time() < end:
        gc.collect()  # line of collect


def deep(depth=600):
    return work(0.2) if depth == 0 else deep(depth - 1)


def hang():
    threading.Timer(0.8, os.kill, [os.getpid(), 9]).start()
    time.sleep(60)  # line of hang


def launch():
    """Through the stand-in for the CUDA driver."""
    driver, (delay, duration) = ctypes.CDLL("./libcuda.so.1"), map(ctypes.c_long, [5000, 1000])
    driver.standin_init()
    for _ in range(3):
        driver.standin_launch(b"first", 0, 7, delay, duration)  # line of the first kernel
    driver.standin_launch(b"second", 0, 7, delay, duration)  # line of the second kernel


def serve():
    print("ready", flush=True)
    work(60)


if __name__ == "__main__":
    globals()[sys.argv[1]]()
