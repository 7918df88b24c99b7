"""Ways to turn a backlog into JSON lines."""

import shutil
import sys
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from bench.backlogs import Backlog, Start
from bench.context import Bench
from bench.process import Command, Usage, measure, output, summarise
from bench.result import Faster, Peer, Result
from bench.server import Database

SLOT = "reader"


def decoding(source: Database, slot: str, end: str) -> Command:
    """The server decodes the backlog as it does for rowtide, and sends none of it."""
    publication = source.execute("SELECT pubname FROM pg_publication")
    return source.psql("SET work_mem = '1GB'", "SET logical_decoding_work_mem = '4MB'", f"""
        SELECT count(*) FROM pg_logical_slot_peek_binary_changes('{slot}', '{end}', NULL, 'proto_version', '2',
          'publication_names', '{publication}', 'binary', 'true', 'streaming', 'true')""")


class Stream:
    def __init__(self, bench: Bench, backlog: Backlog) -> None:
        self._bench = bench
        self._backlog = backlog
        self._lines = bench.folder / "rowtide.jsonl"
        self._first_state = bench.folder / "first-state"
        self.source = bench.server.fresh_database("source")
        backlog.prepare(self.source)
        output([*self._sync(self.source.url), "--no-copy"])
        shutil.copytree(bench.state, self._first_state)
        self._start = Start(self.source, SLOT)
        backlog.write(self.source)
        bench.server.settle()
        self._end = self.source.execute("SELECT pg_current_wal_flush_lsn()")

    def rowtide(self, url: str) -> Usage:
        shutil.rmtree(self._bench.state)
        shutil.copytree(self._first_state, self._bench.state)
        return self._read("pgoutput", self._sync(url), self._lines, '"operation":"(insert|update)"')

    def wal2json(self, url: str) -> Usage:
        lines = self._bench.folder / "wal2json.jsonl"
        command: Command = ["pg_recvlogical", "--dbname", url, "--slot", SLOT, "--start", "--no-loop",
                            "--endpos", self._end, "--option", "format-version=2", "--file", lines]
        return self._read("wal2json", command, lines, '"action":"[IU]"')

    def floor(self) -> Usage:
        self._start.rewind(SLOT)
        return measure(decoding(self.source, SLOT, self._end))

    def _sync(self, url: str) -> Command:
        return self._bench.rowtide("sync", "--once", "--slot", SLOT, url, self._lines)

    def _read(self, plugin: str, command: Command, lines: Path, change_pattern: str) -> Usage:
        self._start.rewind(SLOT, plugin)
        self._bench.server.settle()
        usage = measure(command)
        changes = int(output(["grep", "--count", "--extended-regexp", change_pattern, lines]))
        if changes != self._backlog.changes:
            sys.exit(f"{lines.name} has {changes} changes, but the backlog has {self._backlog.changes}")
        lines.unlink()
        return usage


def beside_wal2json(bench: Bench, backlog: Backlog) -> Iterator[Result]:
    stream = Stream(bench, backlog)
    links = {"Unix socket": stream.source.url, "TCP": stream.source.tcp_url}
    readers: dict[str, Callable[[], Usage]] = {"floor": stream.floor}
    for link, url in links.items():
        readers[f"rowtide, {link}"] = partial(stream.rowtide, url)
        readers[f"wal2json, {link}"] = partial(stream.wal2json, url)
    turns = [{name: read() for name, read in readers.items()} for _ in range(bench.runs)]
    seconds = {name: summarise([turn[name] for turn in turns]).seconds for name in readers}
    for link in links:
        yield Result(f"{backlog.job}, {link}", seconds[f"rowtide, {link}"], "s", Faster(3),
                     Peer("wal2json", seconds[f"wal2json, {link}"]), seconds["floor"])
