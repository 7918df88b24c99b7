"""verify of 2M narrow rows, beside their load"""

from collections.abc import Iterator

from bench.context import Bench
from bench.data import NARROW
from bench.loads import Load, memory
from bench.result import Faster, Peer, Result


def run(bench: Bench) -> Iterator[Result]:
    job = "verify of 2M narrow rows"
    load = Load(bench, NARROW, 2_000_000)
    used = load.compare(load=load.rowtide, verify=load.verify)
    yield Result(job, used["verify"].seconds, "s", Faster(1), Peer("their load", used["load"].seconds))
    yield memory(job, used["verify"])
