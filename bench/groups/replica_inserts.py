"""PostgreSQL to PostgreSQL, beside a subscription: 1M inserts."""

from collections.abc import Iterator

from bench.backlogs import INSERTS
from bench.catch_up import beside_subscription
from bench.context import Bench
from bench.result import Faster, Result


def run(bench: Bench) -> Iterator[Result]:
    return beside_subscription(bench, INSERTS, Faster(1.5))
