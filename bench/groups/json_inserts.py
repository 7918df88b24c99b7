"""1M inserts from PostgreSQL to JSON lines, beside wal2json"""

from collections.abc import Iterator

from bench.backlogs import INSERTS
from bench.context import Bench
from bench.result import Result
from bench.streams import beside_wal2json


def run(bench: Bench) -> Iterator[Result]:
    return beside_wal2json(bench, INSERTS)
