"""50k rows of 10 KB from SQLite into PostgreSQL, beside the CSV pipe and pgloader"""

from collections.abc import Iterator

from bench.context import Bench
from bench.data import WIDE
from bench.loads import Load, memory
from bench.result import Faster, Peer, Result


def run(bench: Bench) -> Iterator[Result]:
    job = "50k rows of 10 KB"
    load = Load(bench, WIDE, 50_000)
    used = load.compare(
        rowtide=load.rowtide,
        pipe=load.csv_pipe,
        pipe_into_lz4=lambda target: load.csv_pipe(target, "lz4"),
        # Its default batches of such rows can exhaust its heap.
        pgloader=lambda target: load.pgloader(target, "batch rows = 1000", "prefetch rows = 1000"),
        floor=load.floor(streams=2))
    for peer, goal in ("pipe", Faster(4)), ("pipe_into_lz4", Faster(2)), ("pgloader", None):
        yield Result(job, used["rowtide"].seconds, "s", goal, Peer(peer.replace("_", " "), used[peer].seconds),
                     used["floor"].seconds)
    yield memory(job, used["rowtide"])
