"""The Python side of `startPython` in program.ts."""
import json
import sys
import threading

INPUT = json.loads(sys.argv[1])
asked_to_end = threading.Event()


def report(value):
    print(json.dumps(value), flush=True)


def _wait_for_end_of_input():
    sys.stdin.buffer.raw.read()
    asked_to_end.set()


threading.Thread(target=_wait_for_end_of_input, daemon=True).start()
