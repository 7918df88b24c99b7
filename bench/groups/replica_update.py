"""PostgreSQL to PostgreSQL, beside a subscription: one UPDATE of 500k rows."""

from collections.abc import Iterator

from bench.backlogs import UPDATE
from bench.catch_up import beside_subscription
from bench.context import Bench
from bench.result import Faster, Result


def run(bench: Bench) -> Iterator[Result]:
    return beside_subscription(bench, UPDATE, Faster(1.5))
