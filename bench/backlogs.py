"""Changes that wait in the log of a PostgreSQL source, written once for any number of readers."""

from collections.abc import Callable
from dataclasses import dataclass

from bench.data import NARROW
from bench.process import output
from bench.server import Database

PGBENCH_CLIENTS = 2


@dataclass(frozen=True)
class Backlog:
    job: str
    changes: int  # rows inserted or updated
    prepare: Callable[[Database], object]  # makes the tables, and the rows that come before the backlog
    write: Callable[[Database], object]


class Start:
    """The place that a slot is at now. Copies of the slot can go back to it."""
    _KEPT = "start"

    def __init__(self, source: Database, slot: str) -> None:
        self._source = source
        source.execute(f"SELECT pg_copy_logical_replication_slot('{slot}', '{self._KEPT}')")

    def rewind(self, slot: str, plugin: str = "pgoutput") -> None:
        self._source.execute(
            # A server process may outlive its reader by a moment.
            f"SELECT pg_terminate_backend(active_pid, 10000) FROM pg_replication_slots WHERE slot_name = '{slot}'",
            f"SELECT pg_drop_replication_slot(slot_name) FROM pg_replication_slots WHERE slot_name = '{slot}'",
            f"SELECT pg_copy_logical_replication_slot('{self._KEPT}', '{slot}', false, '{plugin}')")


def _without_autovacuum(table: str) -> str:
    """It would run during some reader's turn."""
    return f"ALTER TABLE {table} SET (autovacuum_enabled = off)"


def _prepare_pgbench(source: Database) -> None:
    output(["pgbench", "--initialize", "--scale=10", source.url])
    source.execute("ALTER TABLE pgbench_history REPLICA IDENTITY FULL",
                   *(_without_autovacuum(f"pgbench_{name}") for name in ("accounts", "branches", "history", "tellers")))


def _run_pgbench(source: Database, transactions: int) -> None:
    output(["env", "PGOPTIONS=-c synchronous_commit=off", "pgbench", "--no-vacuum", "--protocol=prepared",
            "--random-seed=1", f"--client={PGBENCH_CLIENTS}", f"--jobs={PGBENCH_CLIENTS}",
            f"--transactions={transactions // PGBENCH_CLIENTS}", source.url])


def _insert_orders(source: Database, rows: int, note_bytes: int = 110) -> None:
    source.execute(f"""
        INSERT INTO orders
        SELECT n, n * 7919 % 100000, (ARRAY['placed', 'shipped', 'delivered'])[n % 3 + 1],
               'customer' || n * 7919 % 100000 || '@example.com', (n * 31 % 50000 * 2 + 1) / 100::float8, n % 7 > 0,
               to_timestamp(1600000000 + n * 10), rpad('', {note_bytes}, md5(n::text))
        FROM generate_series(1::bigint, {rows}) n""")


def _prepare_orders(source: Database, rows: int = 0) -> None:
    source.execute(NARROW.create_in_postgres("default", keyed=True), _without_autovacuum("orders"))
    _insert_orders(source, rows)


PGBENCH = Backlog("100k pgbench transactions", 400_000, _prepare_pgbench, lambda source: _run_pgbench(source, 100_000))
INSERTS = Backlog("1M inserts", 1_000_000, _prepare_orders, lambda source: _insert_orders(source, 1_000_000))
UPDATE = Backlog("One UPDATE of 500k rows", 500_000, lambda source: _prepare_orders(source, 500_000),
                 lambda source: source.execute("UPDATE orders SET status = 'returned', total = total + 1"))
TWO_GIGABYTES = Backlog("One transaction of 2 GB", 1_250_000, _prepare_orders,
                        lambda source: _insert_orders(source, 1_250_000, note_bytes=1600))
