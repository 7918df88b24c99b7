"""a pass that finds 100 changes among 2M rows and among 200k, for each cursor class, with the audit off"""

import json
import random
import re
import sqlite3
import statistics
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing
from dataclasses import dataclass

from bench.context import Bench
from bench.data import CREATED_AT, Column, Table, prose
from bench.follower import following
from bench.result import Peer, Result, Within

CHANGES = 100
PASSES_PER_RUN = 7
QUIET_SECONDS = 0.1

NOTE = Column("note", "TEXT", prose(60))
COST = Column("cost", "INTEGER", "0")
EVENTS = Table("events", (CREATED_AT, NOTE))
TASKS = Table("tasks", (Column("updated_at", "DATETIME", CREATED_AT.value), COST, NOTE), indexed=("updated_at",))
RUNS = Table("runs", (Column("status", "TEXT", "'done'"), COST, NOTE), indexed=("status",))
STEPS = Table("steps", (Column("task_id", "INTEGER", "n"), COST, NOTE), indexed=("task_id",))

BY_ID = {"cursor": {"column": "id", "kind": "integer"}}
BY_TIME = {"cursor": {"column": "updated_at", "kind": "timestamp"}}


def add_events(file: sqlite3.Connection, _scattered_ids: str) -> None:
    EVENTS.append(file, CHANGES)


def update_tasks(file: sqlite3.Connection, scattered_ids: str) -> None:
    file.execute(f"UPDATE tasks SET cost = cost + 1, updated_at = datetime() WHERE id IN ({scattered_ids})")


def finish_and_start_runs(file: sqlite3.Connection, _scattered_ids: str) -> None:
    file.execute("UPDATE runs SET status = 'done', cost = 7 WHERE status = 'running'")
    file.executemany("INSERT INTO runs VALUES (NULL, 'running', 0, 'started')", [()] * (CHANGES // 2))


def update_steps(file: sqlite3.Connection, scattered_ids: str) -> None:
    update_tasks(file, scattered_ids)
    file.execute(f"UPDATE steps SET cost = cost + 1 WHERE task_id IN ({scattered_ids})")


@dataclass(frozen=True)
class Case:
    table_class: str
    table: Table
    entry: Mapping[str, object]
    change: Callable[[sqlite3.Connection, str], None]
    parent: Table | None = None  # followed by its time, and not copied


CASES = (
    Case("append_only", EVENTS, BY_ID, add_events),
    Case("mutable", TASKS, BY_TIME, update_tasks),
    Case("open_row", RUNS, {**BY_ID, "state": {"column": "status", "terminal": ["done"]}}, finish_and_start_runs),
    Case("follow_parent", STEPS, {"parent": {"table": "tasks", "local": "task_id", "remote": "id"}}, update_steps,
         parent=TASKS))


def pass_milliseconds(bench: Bench, case: Case, rows: int) -> float:
    source = bench.folder / f"{case.table_class}-{rows}.db"
    case.table.generate(source, rows)
    tables: dict[str, dict[str, object]] = {case.table.name: {"class": case.table_class, "key": ["id"], **case.entry}}
    if case.parent:
        case.parent.generate(source, rows)
        tables[case.parent.name] = {"class": "mutable", "key": ["id"], **BY_TIME, "enabled": False}
    configuration = bench.folder / "rowtide.yaml"
    configuration.write_text(json.dumps({"sync": {"audit": "off"}, "tables": tables}))

    target = bench.fresh_target()
    chance = random.Random(1)
    times = []
    with (closing(sqlite3.connect(source)) as file,
          following(bench, "-c", str(configuration), str(source), target.url) as follower):
        bench.server.settle()
        follower.read_log()
        for _ in range(1 + PASSES_PER_RUN * bench.runs):
            with file:
                case.change(file, ", ".join(map(str, chance.sample(range(1, rows + 1), CHANGES))))
            log = follower.read_log("pass: ")
            # A commit may set off more than one pass, and all of them count.
            time.sleep(QUIET_SECONDS)
            times.append(sum(map(float, re.findall(r"pass: ([\d.]+) ms", log + follower.read_log()))))
    case.table.checksum_in_sqlite(source).require(case.table.checksum_in_postgres(target), "rowtide")
    source.unlink()
    # The first pass warms up, and finds no run to finish.
    return statistics.median(times[1:])


def run(bench: Bench) -> Iterator[Result]:
    for case in CASES:
        small, large = (pass_milliseconds(bench, case, rows) for rows in (200_000, 2_000_000))
        yield Result(f"`{case.table_class}`, 2M rows", large, "ms", Within(1.5), Peer("200k rows", small))
