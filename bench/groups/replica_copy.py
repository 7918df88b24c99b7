"""PostgreSQL to PostgreSQL, beside a subscription: the first copy of 1M rows."""

from collections.abc import Iterator

from bench.backlogs import INSERTS
from bench.context import Bench
from bench.loads import memory
from bench.process import Usage, measure, summarise
from bench.replicas import PEER, clone, fresh_source, publish, require_copies, subscribed
from bench.result import Faster, Peer, Result

JOB = "First copy of 1M rows"
COPIED = "SELECT bool_and(srsubstate IN ('f', 's', 'r')) FROM pg_subscription_rel"


def run(bench: Bench) -> Iterator[Result]:
    rowtide, native = map(summarise, zip(*(_take_turns(bench) for _ in range(bench.runs))))
    yield Result(JOB, rowtide.seconds, "s", Faster(1.5), Peer(PEER, native.seconds))
    yield memory(JOB, rowtide)


def _take_turns(bench: Bench) -> tuple[Usage, Usage]:
    source, target = fresh_source(bench)
    INSERTS.prepare(source)
    native = clone(source, "native")
    INSERTS.write(source)
    # Otherwise the first reader would pay for marking the rows as committed.
    source.execute("VACUUM")
    bench.server.settle()
    rowtide = measure(bench.rowtide("sync", "--once", source.url, target.url))
    with subscribed(source, native, publish(source), copy=True) as subscription:
        bench.server.settle()
        peer = measure(subscription.run_until(COPIED))
    require_copies(source, target, native)
    return rowtide, peer
