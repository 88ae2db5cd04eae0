"""The Python side of test/support/python.ts: runs request.json and writes result.json."""
import datetime
import decimal
import json
import linecache
import math
import textwrap
import uuid
from pathlib import Path

import readers

MAX_SAFE_INTEGER = 2**53 - 1


def to_json(value):
    """Spells as text whatever JavaScript would round or JSON cannot hold."""
    if isinstance(value, dict):
        return {key if isinstance(key, str) else str(to_json(key)): to_json(item) for key, item in value.items()}
    if isinstance(value, (list, tuple)):
        return [to_json(item) for item in value]
    if isinstance(value, int) and abs(value) > MAX_SAFE_INTEGER:
        return str(value)
    if isinstance(value, float) and not math.isfinite(value):
        return json.dumps(value)  # NaN, Infinity or -Infinity
    if isinstance(value, (bytes, bytearray)):
        return value.hex()
    if isinstance(value, (datetime.date, datetime.time)):
        return value.isoformat()
    if isinstance(value, decimal.Decimal):
        return format(value, "f")
    if isinstance(value, uuid.UUID):
        return str(value)
    return value


request = json.loads(Path("request.json").read_text(encoding="utf-8"))
code = textwrap.dedent(request["code"])
linecache.cache["<test>"] = (len(code), None, code.splitlines(True), "<test>")  # For lines in tracebacks.
scope = {"input": request["input"], "readers": readers, "result": None}
exec(compile(code, "<test>", "exec"), scope)
Path("result.json").write_text(json.dumps(to_json(scope["result"])))
