"""A measured figure with its goal, and the table that shows it."""

from collections.abc import Iterable
from dataclasses import dataclass


@dataclass(frozen=True)
class Peer:
    name: str
    figure: float


@dataclass(frozen=True)
class Faster:
    """The peer takes at least this many times as long as rowtide."""
    times: float


@dataclass(frozen=True)
class Within:
    """rowtide takes at most this many times as long as the peer."""
    times: float


@dataclass(frozen=True)
class Under:
    """rowtide's own figure stays below this."""
    limit: float


@dataclass(frozen=True)
class Result:
    job: str
    rowtide: float
    unit: str
    goal: Faster | Within | Under | None = None
    peer: Peer | None = None
    floor: float | None = None  # the server's work alone

    def cells(self) -> list[str]:
        peer = f"{self.peer.name}: {self._show(self.peer.figure)}" if self.peer else ""
        floor = "" if self.floor is None else self._show(self.floor)
        return [self.job, self._show(self.rowtide), peer, floor, *self._ratio_and_goal()]

    def _show(self, figure: float) -> str:
        return f"{figure:.{2 if figure < 10 else 1}f} {self.unit}"

    def _ratio_and_goal(self) -> tuple[str, str]:
        match self.goal, self.peer:
            case Under(limit), _:
                return "", _verdict(f"under {limit:g} {self.unit}", self.rowtide < limit)
            case Within(times), Peer(_, figure):
                ratio = self.rowtide / figure
                quality = "large" if self.unit == "MB" else "long"
                return f"{ratio:.2f}x as {quality}", _verdict(f"at most {times:g}x", ratio <= times)
            case goal, Peer(_, figure):
                ratio = figure / self.rowtide
                verdict = _verdict(f"at least {goal.times:g}x", ratio >= goal.times) if isinstance(goal, Faster) else ""
                return f"{ratio:.2f}x as fast", verdict
        return "", ""


def _verdict(goal: str, met: bool) -> str:
    return f"{goal}: {'met' if met else '**missed**'}"


def markdown(results: Iterable[Result]) -> str:
    heading = ["Job", "rowtide", "Peer", "Floor", "Ratio", "Goal"]
    rows = [heading, ["---"] * len(heading), *(result.cells() for result in results)]
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)
