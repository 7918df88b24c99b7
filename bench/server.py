"""The private PostgreSQL."""

import os
from dataclasses import dataclass
from pathlib import Path

from bench.process import Command, output


@dataclass(frozen=True)
class Database:
    socket_folder: Path
    name: str

    @property
    def url(self) -> str:
        return f"postgresql://postgres@/{self.name}?host={self.socket_folder}"

    @property
    def tcp_url(self) -> str:
        """The port and the password come from the environment."""
        return f"postgresql://postgres@127.0.0.1/{self.name}"

    def psql(self, *statements: str) -> Command:
        return ["psql", "-XAtq", "-v", "ON_ERROR_STOP=1", self.url, *(f"--command={sql}" for sql in statements)]

    def execute(self, *statements: str) -> str:
        return output(self.psql(*statements)).strip()


class Server:
    def __init__(self, folder: Path) -> None:
        self.folder = folder  # holds the socket, and the server may write files to it
        self._admin = Database(folder, "postgres")

    def fresh_database(self, name: str) -> Database:
        self._admin.execute(f"DROP DATABASE IF EXISTS {name} WITH (FORCE)", f"CREATE DATABASE {name}")
        self.settle()
        return Database(self.folder, name)

    def settle(self) -> None:
        """Flushes earlier writes, so that the next measurement does not pay for them."""
        self._admin.execute("CHECKPOINT")
        os.sync()

    def drop_databases(self) -> None:
        others = "SELECT datname FROM pg_database WHERE NOT datistemplate AND datname <> current_database()"
        for name in self._admin.execute(others).split():
            self._admin.execute(f"DROP DATABASE {name} WITH (FORCE)")
