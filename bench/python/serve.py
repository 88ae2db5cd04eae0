"""Answers calls from bench/harness/lake.ts, one JSON line each way, so that the engines load only once."""
import importlib
import json
import sys
import traceback

for line in sys.stdin:
    request = json.loads(line)
    module, function = request["name"].split(".")
    try:
        reply = {"result": getattr(importlib.import_module(module), function)(**request["args"])}
    except Exception:
        reply = {"error": traceback.format_exc(limit=-2)}
    print(json.dumps(reply), flush=True)
