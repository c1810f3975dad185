"""terminal.py PREFIX...: runs an interactive program from a shell on a pseudo-terminal, and types at it."""

import os
import pty
import shlex
import signal
import sys

PROGRAM = """
import os, signal, time
def suspend(*_):
    time.sleep(0.2)
    print("put" + " away", flush=True)
    signal.signal(signal.SIGTSTP, signal.SIG_DFL)
    os.kill(os.getpid(), signal.SIGTSTP)
    print("taken" + " up", flush=True)
signal.signal(signal.SIGTSTP, suspend)
print("list" + "ening", flush=True)
print("heard", input().upper(), flush=True)
while True:
    time.sleep(0.01)
"""

with open("interactive.py", "w") as file:
    file.write(PROGRAM)
pid, terminal = pty.fork()
if pid == 0:
    # Tests that run as a background job inherit it ignored.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    os.execvpe(
        "bash", ["bash", "--norc", "--noediting", "-i"], {**os.environ, "PS1": "prompt>", "TERM": "dumb"}
    )
signal.alarm(100)
unread = b""


def step(typed, *expected):
    """Types, then waits for each text in turn."""
    global unread
    os.write(terminal, typed.encode())
    for text in expected:
        while text.encode() not in unread:
            unread += os.read(terminal, 4096)
        unread = unread.split(text.encode(), 1)[1]
        print(text)


step("", "prompt>")
step(shlex.join([*sys.argv[1:], sys.executable, "interactive.py"]) + "\n", "listening")
step("hello\n", "heard HELLO")
step("\x1a", "put away", "Stopped", "prompt>")
step("fg\n", "taken up")
step("\x1a", "Stopped", "prompt>")
step("fg\n", "interactive.py")
while os.tcgetpgrp(terminal) == pid:
    pass
step("\x03", "KeyboardInterrupt", "prompt>")
step("echo status $?\n", "status 130")
