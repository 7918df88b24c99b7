"""Fails unless includes go one way: a folder of src/ uses only the layers that CMakeLists.txt links it with."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
ENDS = ("sources/", "sinks/")


def read_layers() -> dict[str, set[str]]:
    """Each folder, with all that it may include. A layer can name only earlier ones, which rules out cycles."""
    layers: dict[str, set[str]] = {}
    for folder, links in re.findall(r"rowtide_layer\((\S+) (.*)\)", (ROOT / "CMakeLists.txt").read_text()):
        used = [other for other in layers if f"rowtide_{other.replace('/', '_')}" in links.split()]
        layers[folder] = {folder}.union(*(layers[other] for other in used if not other.startswith(ENDS)))
    return layers | {"cli": {"cli", *layers}}


def find_faults() -> Iterator[str]:
    layers = read_layers()
    for path in sorted([*ROOT.glob("src/**/*.?pp"), *ROOT.glob("include/**/*.hpp")]):
        name = path.relative_to(ROOT).as_posix()
        own = next((folder for folder in layers if name.startswith(f"src/{folder}/")), None)
        allowed = tuple(f"{folder}/" for folder in {"rowtide", *(layers[own] if own else ())})
        for quoted, angled in re.findall(r'^#include (?:"(.*)"|<(.*)>)', path.read_text(), re.MULTILINE):
            if quoted and not quoted.startswith(allowed):
                yield f"{name} may not include {quoted}"
            if name.startswith("include/") and "." in angled:
                yield f"{name} is public, and may not include {angled}"


if faults := list(find_faults()):
    sys.exit("\n".join([*faults, "See docs/architecture.md"]))
