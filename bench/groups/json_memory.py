"""peak memory while one transaction of 2 GB goes from PostgreSQL to JSON lines"""

from collections.abc import Iterator

from bench.backlogs import TWO_GIGABYTES
from bench.context import Bench
from bench.loads import memory
from bench.result import Result
from bench.streams import Stream


def run(bench: Bench) -> Iterator[Result]:
    bench.require_disk(12)
    stream = Stream(bench, TWO_GIGABYTES)
    usage = stream.rowtide(stream.source.url)
    yield Result(TWO_GIGABYTES.job, usage.seconds, "s")
    yield memory(TWO_GIGABYTES.job, usage)
