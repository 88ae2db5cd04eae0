"""usage.py FILE COMMAND...: runs the command and writes what it used to the file.

This is a small process of its own because a child's peak memory starts at its parent's.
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


file, *command = sys.argv[1:]
started = time.monotonic()
pid = os.posix_spawnp(command[0], command, os.environ)
signal.signal(signal.SIGTERM, lambda *_: os.kill(pid, signal.SIGTERM))
signal.signal(signal.SIGALRM, give_up)
signal.alarm(TIME_LIMIT_S)
_, status, usage = os.wait4(pid, 0)
seconds = time.monotonic() - started
peak_bytes = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
with open(file, "w") as output:
    json.dump({"seconds": seconds, "cpuSeconds": usage.ru_utime + usage.ru_stime, "peakBytes": peak_bytes}, output)
sys.exit(os.waitstatus_to_exitcode(status))
