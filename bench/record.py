"""Puts results in the manual, and draws its chart from what the manual then says."""

import re
from html import escape
from pathlib import Path

DOCS = Path(__file__).resolve().parent.parent / "docs"
# The label of each bar, with the job and the peer of its row.
HEADLINES = (
    ("SQLite load, narrow rows", "2M narrow rows", "pipe"),
    ("SQLite load, narrow rows", "2M narrow rows", "pgloader"),
    ("SQLite load, wide rows", "50k rows of 10 KB", "pipe into lz4"),
    ("PostgreSQL first copy", "First copy of 1M rows", "subscription"),
    ("Catch-up, pgbench", "100k pgbench transactions", "subscription"),
    ("Catch-up, inserts", "1M inserts", "subscription"),
    ("Catch-up, one large update", "One UPDATE of 500k rows", "subscription"),
    ("JSON, pgbench", "100k pgbench transactions, Unix socket", "wal2json"),
    ("JSON, inserts", "1M inserts, Unix socket", "wal2json"),
    ("JSON, one large update", "One UPDATE of 500k rows, Unix socket", "wal2json"))
WIDTH, LABEL_WIDTH, BARS_WIDTH, ROW_HEIGHT, TOP = 760, 330, 370, 26, 44


def record(group: str, table: str) -> None:
    """Replaces the table that follows the group's comment."""
    mark = f"<!-- bench: {group} -->\n"
    for page in DOCS.glob("*.md"):
        text = page.read_text()
        page.write_text(re.sub(re.escape(mark) + r"(\|.*\n)*", lambda _: f"{mark}{table}\n", text))


def draw_chart() -> None:
    page = (DOCS / "performance.md").read_text()
    bars = [(f"{label}, beside {peer}", float(found[1])) for label, job, peer in HEADLINES
            if (found := re.search(rf"^\| {job} \|[^|]*\| {peer}: .* ([\d.]+)x as fast", page, re.MULTILINE))]
    scale = BARS_WIDTH / max((ratio for _, ratio in bars), default=1)
    bottom = TOP + ROW_HEIGHT * len(bars)
    parts = [f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{bottom + 28}" '
             'font-family="sans-serif" font-size="13">', '<rect width="100%" height="100%" fill="white"/>',
             '<text x="12" y="24" font-size="15" font-weight="bold">How many times as fast as the peer</text>']
    for row, (label, ratio) in enumerate(bars):
        y = TOP + ROW_HEIGHT * row
        parts += [f'<text x="{LABEL_WIDTH - 8}" y="{y + 14}" text-anchor="end">{escape(label)}</text>',
                  f'<rect x="{LABEL_WIDTH}" y="{y}" width="{ratio * scale:.0f}" height="18" fill="#2b7a9b"/>',
                  f'<text x="{LABEL_WIDTH + ratio * scale + 6:.0f}" y="{y + 14}">{ratio:.1f}x</text>']
    peer_x = LABEL_WIDTH + round(scale)
    parts += [f'<path d="M{peer_x} {TOP - 6}V{bottom}" stroke="black" stroke-dasharray="3"/>',
              f'<text x="{peer_x}" y="{bottom + 16}" text-anchor="middle">the peer</text>', "</svg>\n"]
    (DOCS / "performance.svg").write_text("\n".join(parts))
