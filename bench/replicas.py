"""What the groups that copy PostgreSQL to PostgreSQL share: the native subscription, and the check of a copy."""

from collections.abc import Iterator
from contextlib import contextmanager

from bench.checksum import Checksum
from bench.context import Bench
from bench.process import Command
from bench.server import Database

PEER = "subscription"
PATIENCE = "2min"


def tables(database: Database) -> list[str]:
    return database.execute("SELECT tablename FROM pg_tables WHERE schemaname = 'public'").split()


def columns(database: Database, table: str) -> list[str]:
    return database.execute(f"""SELECT attname FROM pg_attribute WHERE attrelid = '{table}'::regclass AND attnum > 0
                                ORDER BY attnum""").split()


def clone(source: Database, name: str) -> Database:
    source.execute(f"CREATE DATABASE {name} TEMPLATE {source.name} STRATEGY file_copy")
    return Database(source.socket_folder, name)


def require_copies(source: Database, *copies: Database) -> None:
    """Columns that only a copy has are left out."""
    dumps = source.execute("""
        SELECT format('COPY (SELECT %L, %s FROM %I) TO STDOUT', table_name, string_agg(quote_ident(column_name), ', '),
                      table_name)
        FROM information_schema.columns WHERE table_schema = 'public' GROUP BY table_name""").splitlines()
    checksum = Checksum.of_lines(source.psql(*dumps))
    for copy in copies:
        checksum.require(Checksum.of_lines(copy.psql(*dumps)), copy.name)


def until(condition: str) -> tuple[str, str]:
    """SQL that waits inside the server, which costs far less than a client that asks again and again.

    It commits at each turn: a snapshot that stayed open would keep dead rows, and slow the subscription severalfold.
    """
    return (f"SET statement_timeout = '{PATIENCE}'",
            f"DO $$ BEGIN WHILE NOT ({condition}) LOOP PERFORM pg_sleep(0.01); COMMIT; END LOOP; END $$")


def fresh_source(bench: Bench) -> tuple[Database, Database]:
    """An empty source and an empty target, alone on the server."""
    bench.server.drop_databases()
    return bench.server.fresh_database("source"), bench.fresh_target()


class Subscription:
    """Starts disabled. Its slot is made by the caller, since a server cannot make one while it subscribes to itself."""
    SLOT = "native"

    def __init__(self, target: Database) -> None:
        self._target = target

    def run_until(self, condition: str) -> Command:
        return self._target.psql("ALTER SUBSCRIPTION native ENABLE", *until(condition))


@contextmanager
def subscribed(source: Database, target: Database, publication: str, *, copy: bool) -> Iterator[Subscription]:
    target.execute(f"""CREATE SUBSCRIPTION native CONNECTION '{source.url}' PUBLICATION {publication}
                       WITH (binary = true, enabled = false, create_slot = false, copy_data = {copy})""")
    yield Subscription(target)
    target.execute("DROP SUBSCRIPTION native")


def publish(source: Database) -> str:
    """Makes a publication of every table and the subscription's slot, and returns the publication's name."""
    source.execute("CREATE PUBLICATION everything FOR ALL TABLES",
                   f"SELECT pg_create_logical_replication_slot('{Subscription.SLOT}', 'pgoutput')")
    return "everything"
