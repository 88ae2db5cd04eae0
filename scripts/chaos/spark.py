"""Has Spark insert rows into the table, and delete some again, while varve writes and compacts it.

Writes a ledger for check.py. A statement that failed may or may not have taken effect.
"""
import itertools
import json
import random
import sys
import time

import readers
from trial import INPUT, asked_to_end, report

ROWS_PER_INSERT = 3
DELETE_EVERY = 3

table = f"rest.{INPUT['table']}"
spark = readers.spark()
chance = random.Random(INPUT["seed"])
present, unsure = {}, {}
counts = {"inserts": 0, "deletes": 0, "failures": 0}


def succeeds(statement, kind):
    try:
        spark.sql(f"REFRESH TABLE {table}")
        spark.sql(statement)
    except Exception as error:
        print(statement, str(error)[:500], file=sys.stderr)
        kind = "failures"
    counts[kind] += 1
    return kind != "failures"


def insert(first):
    now_ms = int(time.time() * 1000)
    rows = {-id: {"id": -id, "ts": now_ms, "note": f"Spark {id}"} for id in range(first, first + ROWS_PER_INSERT)}
    values = ", ".join(f"({row['id']}, timestamp_millis({row['ts']}), '{row['note']}')" for row in rows.values())
    (present if succeeds(f"INSERT INTO {table} (id, ts, note) VALUES {values}", "inserts") else unsure).update(rows)


def delete(id):
    row = present.pop(id)
    if not succeeds(f"DELETE FROM {table} WHERE id = {id}", "deletes"):
        unsure[id] = row


# Delete files are what compaction could lose. Snapshot isolation lets a delete pass varve's appends.
modes = "'write.delete.mode' = 'merge-on-read', 'write.delete.isolation-level' = 'snapshot'"
while not spark.catalog.tableExists(table):
    time.sleep(0.2)
spark.sql(f"ALTER TABLE {table} SET TBLPROPERTIES ({modes})")
for turn in itertools.count():
    insert(1 + turn * ROWS_PER_INSERT)
    if turn % DELETE_EVERY == 0 and present:
        delete(chance.choice(list(present)))
    report(counts)
    if asked_to_end.wait(INPUT["pauseSeconds"]):
        break
with open(INPUT["ledgerFile"], "w") as ledger:
    json.dump({"present": list(present.values()), "unsure": list(unsure.values())}, ledger)
report(counts)
