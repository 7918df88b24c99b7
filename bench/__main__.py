"""Runs the named groups, or all, and prints a table for each. A missed goal is shown; a wrong copy is a failure."""

import argparse
import importlib
import pkgutil
import tempfile
from pathlib import Path

from bench import groups
from bench.context import Bench
from bench.record import draw_chart, record
from bench.result import markdown
from bench.server import Server


def main() -> None:
    modules = {found.name.replace("_", "-"): importlib.import_module(f"{groups.__name__}.{found.name}")
               for found in pkgutil.iter_modules(groups.__path__)}
    parser = argparse.ArgumentParser(
        prog="scripts/bench", usage="%(prog)s [OPTION...] [GROUP...]", formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("names", nargs="*", metavar="GROUP",
                        help="\n".join(f"{name}: {module.__doc__}" for name, module in modules.items()))
    parser.add_argument("--runs", type=int, default=3, metavar="N", help="each time is the median of N (default 3)")
    parser.add_argument("--only", default="", metavar="PATTERN", help="in a group of many jobs, only those that match")
    parser.add_argument("--record", action="store_true", help="put the tables in docs/, and draw the chart there")
    for option in "--rowtide", "--server", "--scratch":
        parser.add_argument(option, type=Path, required=True, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - set(modules):
        parser.error(f"no group is called {', '.join(sorted(unknown))}. Choose from {', '.join(modules)}")
    if arguments.record and arguments.only:
        parser.error("--record takes whole groups. Leave out --only")
    if arguments.runs < 1:
        parser.error("--runs must be at least 1")

    server = Server(arguments.server)
    for name in arguments.names or modules:
        with tempfile.TemporaryDirectory(dir=arguments.scratch) as folder:
            bench = Bench(arguments.rowtide.resolve(), server, Path(folder), arguments.runs, arguments.only)
            table = markdown(modules[name].run(bench))
        print(f"\n## {name}\n\n{table}", flush=True)
        if arguments.record:
            record(name, table)
            draw_chart()
        server.drop_databases()


main()
