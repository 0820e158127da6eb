"""Lets the sides of a comparison take turns, so that a machine whose speed drifts treats them alike."""

import argparse
import math
import statistics
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass

Figures = dict[str, float]  # Always has "step_ms".
Side = Callable[[], Figures]
Sides = Mapping[str, Side]

# After the first round, a peer runs only while its best time is within this factor of the best peer's.
MARGIN = 1.25


def contenders(peers: Sides, runs: dict[str, list[Figures]]) -> dict[str, Side]:
    best_ms = {peer: min((run["step_ms"] for run in runs[peer]), default=0) for peer in peers}
    return {peer: side for peer, side in peers.items() if best_ms[peer] <= MARGIN * min(best_ms.values())}


def take_turns(label: str, own: Sides, rounds: int, peers: Sides | None = None) -> dict[str, list[Figures]]:
    """Each side's figures, round by round. Every other round runs in the opposite order."""
    peers = peers or {}
    runs: dict[str, list[Figures]] = {name: [] for name in [*own, *peers]}
    for number in range(rounds):
        order = [*own.items(), *contenders(peers, runs).items()]
        if number % 2 == 1:
            order.reverse()
        for name, side in order:
            figures = side()
            runs[name].append(figures)
            print(f"{label} {name}: {figures['step_ms']:.4g} ms", file=sys.stderr)
    return runs


def medians(runs: dict[str, list[Figures]]) -> dict[str, Figures]:
    return {
        name: {key: statistics.median(run[key] for run in each) for key in each[0]}
        for name, each in runs.items()
    }


@dataclass(frozen=True)
class Race:
    """The medians of Graft's own sides and of the peers."""

    own: dict[str, Figures]
    peers: dict[str, Figures]

    @property
    def fastest(self) -> str:
        return min(self.peers, key=lambda peer: self.peers[peer]["step_ms"])

    @property
    def fastest_ms(self) -> float:
        return self.peers[self.fastest]["step_ms"]


def race(label: str, own: Sides, rounds: int, peers: Sides) -> Race:
    found = medians(take_turns(label, own, rounds, peers))
    return Race({name: found[name] for name in own}, {name: found[name] for name in peers})


def milliseconds(value: float) -> str:
    return f"{value:.0f}" if value >= 100 else f"{value:.3g}"


def print_table(header: list[str], rows: list[list[str]]) -> None:
    for row in [header, ["---"] * len(header), *rows]:
        print("|", " | ".join(row), "|")


def print_peers(races: dict[str, Race]) -> None:
    """Every peer's time, with a column for each race."""

    def time_of(peer: str, found: Race) -> str:
        return milliseconds(found.peers[peer]["step_ms"]) if peer in found.peers else "not run"

    peers = dict.fromkeys(peer for each in races.values() for peer in each.peers)
    rows = [[peer, *(time_of(peer, each) for each in races.values())] for peer in peers]
    print()
    print_table(["Peer, ms a step", *races], rows)


def positive_integer(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError("must be positive")
    return int(text)


def positive_number(text: str) -> float:
    if not 0 < float(text) < math.inf:
        raise argparse.ArgumentTypeError("must be positive and finite")
    return float(text)


def add_round_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--rounds", type=positive_integer, default=3)
    parser.add_argument("--seconds", type=positive_number, default=0.5, help="for each measurement")
