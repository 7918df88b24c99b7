"""Proof that a copy is complete."""

import subprocess
import sys
import zlib
from dataclasses import dataclass

from bench.process import Command, shell_words


@dataclass(frozen=True)
class Checksum:
    rows: int
    crc_sum: int

    @staticmethod
    def of_lines(command: Command) -> "Checksum":
        """Of what the command prints, a row to a line, in any order."""
        rows = crc_sum = 0
        with subprocess.Popen(command, stdout=subprocess.PIPE, bufsize=1 << 20) as process:
            for line in process.stdout or ():
                rows += 1
                crc_sum += zlib.crc32(line)
        if process.returncode != 0:
            sys.exit(f"{shell_words(command)} failed")
        return Checksum(rows, crc_sum)

    def require(self, copy: "Checksum", maker: str) -> None:
        if copy != self:
            sys.exit(f"the copy that {maker} made has {copy}, but the source has {self}")
