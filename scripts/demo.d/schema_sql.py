"""Prints the SQL for an empty database with the tables of a schema record."""

import sys
from pathlib import Path

import yaml

print("PRAGMA journal_mode = WAL;")
for name, table in yaml.safe_load(Path(sys.argv[1]).read_text())["tables"].items():
    columns = ", ".join(f'"{column}" {declared}' for column, declared in table["columns"].items())
    print(f'CREATE TABLE "{name}"({columns}, PRIMARY KEY({", ".join(table["key"])}));')
