"""usage.py FILE COMMAND...: runs the command and writes what it used to the file.

This is a small process of its own because a child's peak memory starts at its parent's.
SIGTERM is passed on. SIGUSR1 says that the work is done: the command is killed, and that counts as success.
"""
import json
import os
import signal
import sys
import time

TIME_LIMIT_S = 300


def give_up(*_):
    print(f"no result in {TIME_LIMIT_S} s", file=sys.stderr)
    os.kill(pid, signal.SIGKILL)


def finish(*_):
    global is_done
    is_done = True
    os.kill(pid, signal.SIGKILL)


is_done = False
file, *command = sys.argv[1:]
started = time.monotonic()
pid = os.posix_spawnp(command[0], command, os.environ)
signal.signal(signal.SIGTERM, lambda *_: os.kill(pid, signal.SIGTERM))
signal.signal(signal.SIGUSR1, finish)
signal.signal(signal.SIGALRM, give_up)
signal.alarm(TIME_LIMIT_S)
_, status, usage = os.wait4(pid, 0)
seconds = time.monotonic() - started
peak_bytes = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
with open(file, "w") as output:
    json.dump({"seconds": seconds, "cpuSeconds": usage.ru_utime + usage.ru_stime, "peakBytes": peak_bytes}, output)
sys.exit(0 if is_done else os.waitstatus_to_exitcode(status))
