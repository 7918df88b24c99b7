"""a load with a filter, a column list, an instance and extra fields, beside the CSV pipe with the same in its query"""

import statistics
import sys
from collections.abc import Iterator

from bench.context import Bench
from bench.data import NARROW
from bench.process import measure, output, pipe
from bench.result import Faster, Peer, Result

CONFIGURATION = """
source: {instance: a}
tables:
  orders:
    exclude_columns: [email]
    filters: [{column: status, op: ne, value: placed}]
    extra_fields: {copied_at: "${now}", label: "${table} ${row.customer_id}"}
"""
QUERY = """SELECT 'a', id, customer_id, status, total, paid, created_at, note, datetime('now'), 'orders ' || customer_id
           FROM orders WHERE status <> 'placed'"""


def run(bench: Bench) -> Iterator[Result]:
    source, configuration = bench.folder / "orders.db", bench.folder / "rules.yaml"
    configuration.write_text(CONFIGURATION)
    for label, rows in ("10k", 10_000), ("1M", 1_000_000):
        source.unlink(missing_ok=True)
        NARROW.generate(source, rows)
        times = []
        for _ in range(bench.runs):
            target = bench.fresh_target()
            rowtide = measure(bench.rowtide("backfill", source, target.url, "-c", configuration))
            output(target.psql("CREATE TABLE piped(LIKE orders INCLUDING ALL)"))
            bench.server.settle()
            piped = measure(pipe(["sqlite3", "-csv", source, QUERY], target.psql(r"\copy piped FROM pstdin CSV")))
            counts = target.execute("SELECT count(*) FROM orders JOIN piped USING (id, label, note)",
                                    "SELECT count(*) FROM piped", "SELECT count(*) FROM orders")
            if len(set(counts.split())) != 1:
                sys.exit("rowtide and the pipe have copied different rows")
            times.append((rowtide.seconds, piped.seconds))
        own, peer = (statistics.median(column) for column in zip(*times))
        yield Result(f"{label} narrow rows with rules", own, "s", Faster(1.5), Peer("pipe", peer))
