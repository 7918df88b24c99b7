"""PostgreSQL to PostgreSQL, beside a subscription: 100k pgbench transactions."""

from collections.abc import Iterator

from bench.backlogs import PGBENCH
from bench.catch_up import beside_subscription
from bench.context import Bench
from bench.result import Faster, Result


def run(bench: Bench) -> Iterator[Result]:
    return beside_subscription(bench, PGBENCH, Faster(2.5))
