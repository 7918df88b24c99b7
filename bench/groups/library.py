"""The library's parser, decoder and adapter together on one core, with no server"""

import statistics
from collections.abc import Iterator

from bench.context import Bench
from bench.process import measure, output
from bench.result import Result, Under

# 3M rows a second.
GOAL = Under(333)


def run(bench: Bench) -> Iterator[Result]:
    program = bench.program.with_name("rowtide_bench_library")
    bench.require_disk(3)

    def command(transactions: int, rows: int) -> list[str]:
        return ["env", f"TMPDIR={bench.folder}", str(program), str(transactions), str(rows)]

    for job, transactions, rows in (("Transactions of 4 rows", 1_000_000, 4),
                                    ("Transactions of 1,000 rows", 4_000, 1_000),
                                    ("One transaction of 4M rows, spilled", 1, 4_000_000)):
        seconds = statistics.median(float(output(command(transactions, rows))) for _ in range(bench.runs))
        yield Result(job, seconds * 1e9 / (transactions * rows), "ns a row", GOAL)
    yield Result("One transaction of 20M rows (2.1 GB of messages), peak memory",
                 measure(command(1, 20_000_000)).megabytes, "MB", Under(200))
