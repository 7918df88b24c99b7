"""Private brokers on loopback: a JetStream server, and librdkafka's mock of a Kafka cluster."""

import re
import shutil
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from bench.process import Command


@contextmanager
def _serving(command: Command, log: Path, address_pattern: str) -> Iterator[str]:
    with (log.open("w") as written,
          subprocess.Popen(command, stdin=subprocess.PIPE, stdout=written, stderr=written) as process):
        try:
            while not (found := re.search(address_pattern, log.read_text())):
                if process.poll() is not None:
                    sys.exit(f"{command[0]} does not start:\n{log.read_text()}")
                time.sleep(0.02)
            yield found[1]
        finally:
            process.kill()


@contextmanager
def jetstream(folder: Path) -> Iterator[str]:
    """Gives the URL of a stream that does not exist yet."""
    command: Command = ["/usr/sbin/nats-server", "--jetstream", "--store_dir", folder,
                        "--addr", "127.0.0.1", "--port", "-1"]
    with _serving(command, folder / "nats.log", r"client connections on (\S+)\n") as host:
        yield f"nats://{host}/BENCH"
    shutil.rmtree(folder / "jetstream")


def stored_bytes(folder: Path) -> int:
    return sum(block.stat().st_size for block in (folder / "jetstream").rglob("*.blk"))


@contextmanager
def mock_kafka(folder: Path) -> Iterator[str]:
    """Gives the brokers' addresses."""
    # The mock lives in a producer that waits for its input.
    command = ["kcat", "-P", "-b", "mock", "-t", "idle", "-X", "test.mock.num.brokers=1"]
    with _serving(command, folder / "kafka.log", r"(127\.0\.0\.1:\d+)\s") as hosts:
        yield hosts
