"""a backlog from PostgreSQL to JetStream and to Kafka, beside the file sink and bare clients"""

import json
import shutil
import statistics
import sys
from collections.abc import Iterator

from bench.backlogs import INSERTS, PGBENCH, Backlog, Start
from bench.brokers import jetstream, mock_kafka
from bench.context import Bench
from bench.process import measure, output
from bench.replicas import fresh_source
from bench.result import Faster, Peer, Result
from bench.streams import SLOT


class Publication:
    def __init__(self, bench: Bench, backlog: Backlog) -> None:
        self._bench = bench
        self._changes = backlog.changes
        self._source, _ = fresh_source(bench)
        backlog.prepare(self._source)
        self._source.execute("CREATE PUBLICATION everything FOR ALL TABLES",
                             f"SELECT pg_create_logical_replication_slot('{SLOT}', 'pgoutput')")
        self._start = Start(self._source, SLOT)
        backlog.write(self._source)

    def take_turns(self) -> dict[str, float]:
        folder = self._bench.folder
        lines, records = folder / "events.jsonl", folder / "records"
        seconds = {"file": self._send(str(lines))}
        with lines.open() as events, records.open("w") as keyed:
            keyed.writelines(f"{json.dumps(json.loads(line)['primary_key'])}\t{line}" for line in events)
        lines.unlink()
        seconds["file, debezium"] = self._send(str(lines), "--format", "debezium")
        lines.unlink()
        seconds["file, transaction"] = self._send(str(lines), "--format", "transaction")
        lines.unlink()
        with jetstream(folder) as stream:
            seconds["JetStream"] = self._send(stream)
            self._bench.server.settle()
            messages, took = output([self._bench.program.with_name("rowtide_bench_bare_nats"), stream]).split()
            if int(messages) < self._changes:
                sys.exit(f"the stream has {messages} messages for {self._changes} changes")
            seconds["libnats"] = float(took)
        with jetstream(folder) as stream:
            seconds["JetStream, workers only"] = self._send(stream, "--format", "none")
        with mock_kafka(folder) as hosts:
            seconds["Kafka"] = self._send(f"kafka://{hosts}/bench")
            seconds["kcat"] = measure(["kcat", "-P", "-b", hosts, "-t", "bare", "-K", "\t", "-l", records,
                                       "-X", "enable.idempotence=true", "-X", "partitioner=murmur2_random"]).seconds
        return seconds

    def _send(self, target: str, *flags: str) -> float:
        shutil.rmtree(self._bench.state, ignore_errors=True)
        self._start.rewind(SLOT)
        self._bench.server.settle()
        return measure(self._bench.rowtide("sync", "--once", "--no-copy", "--slot", SLOT, "--publication", "everything",
                                           self._source.url, target, *flags)).seconds

    def end(self) -> None:
        self._source.execute("SELECT pg_drop_replication_slot(slot_name) FROM pg_replication_slots")


def run(bench: Bench) -> Iterator[Result]:
    for backlog in filter(lambda each: bench.wants(each.job), (PGBENCH, INSERTS)):
        publication = Publication(bench, backlog)
        turns = [publication.take_turns() for _ in range(bench.runs)]
        publication.end()
        seconds = {name: statistics.median(turn[name] for turn in turns) for name in turns[0]}
        for sink, peer, goal in (("JetStream", "file", Faster(0.7)), ("JetStream", "libnats", Faster(0.8)),
                                 ("JetStream, workers only", "file", Faster(0.7)), ("Kafka", "file", Faster(0.7)),
                                 ("Kafka", "kcat", None), ("file, debezium", "file", None),
                                 ("file, transaction", "file", None)):
            yield Result(f"{backlog.job} to {sink}", seconds[sink], "s", goal, Peer(peer, seconds[peer]))
