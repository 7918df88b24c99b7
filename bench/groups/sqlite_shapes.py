"""SQLite files of many shapes, and those in $ROWTIDE_BENCH_FILES, through each command, beside the CSV pipe"""

import shutil
import statistics
import sys
from collections.abc import Iterator
from pathlib import Path

from bench.context import Bench
from bench.distance import far_socket, reached_by
from bench.floors import change_floor, load_floor
from bench.process import measure, output
from bench.result import Faster, Peer, Result
from bench.shapes import SHAPES, SMALL_TABLES, TEXT_KEY, CsvPipe, Shape, quoted, run_script, users_files


def run(bench: Bench) -> Iterator[Result]:
    source = bench.folder / "source.db"
    for shape in SHAPES:
        if bench.wants(shape.job):
            shape.generate(source)
            yield from _compare(bench, shape, source, None)
    for path in users_files():
        if bench.wants(path.name):
            (bench.folder / "given").mkdir(exist_ok=True)
            yield from _compare(bench, Shape(path.name, "", ""), Path(shutil.copy(path, bench.folder / "given")), None)
    with far_socket(bench.server.folder) as far:
        for shape in TEXT_KEY, SMALL_TABLES:
            if bench.wants(job := f"{shape.job}, 5 ms away"):
                shape.generate(source)
                yield from _compare(bench, Shape(job, "", shape.change), source, far)


def _compare(bench: Bench, shape: Shape, source: Path, far: Path | None) -> Iterator[Result]:
    copy = bench.fresh_target()
    output(bench.rowtide("backfill", source, copy.url))
    if shape.indexes:
        copy.execute(shape.indexes)
    csv = CsvPipe(source, copy, bench.folder)
    turns = [_take_turns(bench, shape, source, csv, far) for _ in range(bench.runs)]
    seconds = {name: statistics.median(turn[name] for turn in turns) for name in turns[0]}
    for step, peer, goal in (("backfill", "pipe", Faster(1.5)), ("catch-up", "pipe again", Faster(1.5)),
                             ("verify", "pipe", None), ("JSON lines", "sqlite3 -json", None),
                             ("idle run", "", None), ("doctor", "", None), ("cutover", "", None)):
        if step in seconds:
            yield Result(f"{shape.job}: {step}", seconds[step], "s", goal, Peer(peer, seconds[peer]) if peer else None,
                         seconds.get(f"{step} floor"))


def _take_turns(bench: Bench, shape: Shape, original: Path, csv: CsvPipe, far: Path | None) -> dict[str, float]:
    seconds = {}
    piped = bench.server.fresh_database("piped")
    target = bench.fresh_target()
    if shape.indexes:
        for database in piped, target:
            output([*database.psql(), f"--file={csv.schema}"])
    url = reached_by(target, far).url
    source = Path(shutil.copy(original, bench.folder / "turn.db"))

    def time_rowtide(step: str, *words: str | Path) -> None:
        bench.server.settle()
        seconds[step] = measure(bench.rowtide(*words)).seconds

    seconds["pipe"] = measure(csv.load(reached_by(piped, far), None if shape.indexes else csv.schema)).seconds
    time_rowtide("backfill", "backfill", source, url)
    if csv.count_rows(piped) != csv.count_rows(target):
        sys.exit(f"{shape.job}: rowtide and the pipe have copied different numbers of rows")
    seconds["backfill floor"] = load_floor(bench, target, indexes_first=bool(shape.indexes))
    time_rowtide("idle run", "sync", "--once", source, url)
    if shape.change:
        run_script(source, shape.change)
        time_rowtide("catch-up", "sync", "--once", source, url)
        seconds["catch-up floor"] = change_floor(bench, shape.change)
        emptying = bench.folder / "empty.sql"
        emptying.write_text(f"TRUNCATE {', '.join(map(quoted, csv.tables))}")
        bench.server.settle()
        seconds["pipe again"] = measure(csv.load(reached_by(piped, far), emptying)).seconds
    time_rowtide("verify", "verify", source, url)
    time_rowtide("doctor", "doctor", source, url)
    time_rowtide("cutover", "cutover", source, url)
    if not far:
        lines = bench.folder / "out.jsonl"
        time_rowtide("JSON lines", "backfill", source, lines)
        lines.unlink()
        dump = bench.folder / "dump.sql"
        dump.write_text(f".mode json\n.output {lines}\n" + "".join(f"SELECT * FROM {quoted(t)};\n" for t in csv.tables))
        seconds["sqlite3 -json"] = measure(["sqlite3", "-readonly", source, f".read {dump}"]).seconds
        lines.unlink()
    return seconds
