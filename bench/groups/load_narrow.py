"""2M narrow rows from SQLite into PostgreSQL, beside the CSV pipe and pgloader"""

from collections.abc import Iterator

from bench.context import Bench
from bench.data import NARROW
from bench.loads import Load, memory
from bench.result import Faster, Peer, Result


def run(bench: Bench) -> Iterator[Result]:
    job = "2M narrow rows"
    load = Load(bench, NARROW, 2_000_000)
    used = load.compare(rowtide=load.rowtide, pipe=load.csv_pipe, pgloader=load.pgloader, floor=load.floor(streams=1))
    for peer, times in ("pipe", 2), ("pgloader", 4):
        yield Result(job, used["rowtide"].seconds, "s", Faster(times), Peer(peer, used[peer].seconds),
                     used["floor"].seconds)
    yield memory(job, used["rowtide"])
