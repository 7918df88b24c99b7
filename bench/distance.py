"""A server that seems far away."""

import queue
import socket
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from bench.server import Database

ROUND_TRIP_SECONDS = 0.005
CHUNK_BYTES = 1 << 18


def _relay(source: socket.socket, destination: socket.socket) -> None:
    chunks: queue.Queue[tuple[float, bytes]] = queue.Queue(maxsize=64)

    def receive() -> None:
        with suppress(OSError):
            while chunk := source.recv(CHUNK_BYTES):
                chunks.put((time.monotonic() + ROUND_TRIP_SECONDS / 2, chunk))
        chunks.put((0, b""))

    threading.Thread(target=receive, daemon=True).start()
    with suppress(OSError):
        while (delayed := chunks.get())[1]:
            time.sleep(max(0, delayed[0] - time.monotonic()))
            destination.sendall(delayed[1])
        destination.shutdown(socket.SHUT_WR)


@contextmanager
def far_socket(near: Path) -> Iterator[Path]:
    """Gives a folder with a socket that leads to the one in `near`, 5 ms there and back."""
    real = next(path for path in near.glob(".s.PGSQL.*") if path.is_socket())
    far = near / "far"
    far.mkdir()

    def serve() -> None:
        with suppress(OSError):
            while True:
                client, _ = listener.accept()
                server = socket.socket(socket.AF_UNIX)
                server.connect(str(real))
                for ends in (client, server), (server, client):
                    threading.Thread(target=_relay, args=ends, daemon=True).start()

    with socket.create_server(str(far / real.name), family=socket.AF_UNIX) as listener:
        # The server connects to itself through it for a subscription. Only its own folder leads here.
        (far / real.name).chmod(0o777)
        threading.Thread(target=serve, daemon=True).start()
        yield far
        listener.shutdown(socket.SHUT_RDWR)
    (far / real.name).unlink()
    far.rmdir()


def reached_by(database: Database, folder: Path | None) -> Database:
    return replace(database, socket_folder=folder) if folder else database
