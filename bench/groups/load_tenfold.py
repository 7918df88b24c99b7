"""both loads at ten times the rows, once each, for their memory; needs 20 GB of disk"""

from collections.abc import Iterator
from dataclasses import replace

from bench.context import Bench
from bench.data import NARROW, WIDE
from bench.loads import Load, memory
from bench.result import Result


def run(bench: Bench) -> Iterator[Result]:
    bench.require_disk(gigabytes=20)
    for job, table, rows in ("20M narrow rows", NARROW, 20_000_000), ("500k rows of 10 KB", WIDE, 500_000):
        load = Load(replace(bench, runs=1), table, rows)
        usage = load.compare(rowtide=load.rowtide)["rowtide"]
        load.remove_source()
        yield Result(job, usage.seconds, "s")
        yield memory(job, usage)
