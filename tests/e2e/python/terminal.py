"""Runs a command at a terminal, and types each answer once its question has been shown."""

import contextlib
import json
import os
import pty
import signal
import sys
import termios
import time

answers, command = json.loads(sys.argv[1]), sys.argv[2:]
pid, terminal = pty.fork()
if pid == 0:
    os.execve(command[0], command, os.environ | {"TERM": "xterm"})
signal.alarm(180)
shown = ""
# Linux ends a terminal's output with an error.
with contextlib.suppress(OSError):
    while piece := os.read(terminal, 4096).decode(errors="replace"):
        print(piece, end="")
        shown += piece
        if answers and answers[0][0] in shown:
            while termios.tcgetattr(terminal)[3] & termios.ICANON:
                time.sleep(0.01)
            os.write(terminal, answers.pop(0)[1].encode())
            shown = ""
assert not answers
sys.exit(os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]))
