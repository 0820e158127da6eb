"""Times Graft's training steps beside PyTorch's and JAX's, or beside another build's, and prints a table.

The sides take turns, and every figure is the median over the rounds. Within a round a peer counts its median
step and Graft its mean, so a stall counts against Graft alone.
"""

import argparse
import math
import os
import statistics
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from graft_runs import PRECISIONS, graft_side, run_graft
from peer_processes import PEERS, TORCH_BUILDS, PeerScript, operations_a_step, running
from rounds import (
    Race,
    add_round_options,
    medians,
    milliseconds,
    print_peers,
    print_table,
    race,
    take_turns,
)

sys.path.append(str(PEERS))
from workloads import BF16_MODES, F32_MODES  # noqa: E402

STEPS = ["tiny", "mlp", "cnn", "resnet20", "lstm", "gpt", "gpt-wide"]
ODD_SIZES = ["mlp", "cnn", "resnet20", "lstm", "gpt"]
FINETUNING = ["minilm", "smollm", "smollm-long", "resnet18", "vit"]
GRADIENTS = ["burgers", "mlp-samples", "cnn-samples"]
BUILDS = [*TORCH_BUILDS, "jax"]
VERDICT = ["Graft ms", "Peer ms", "Fastest peer", "Times as fast"]


def scripts_for(workload: str) -> tuple[str, str | None]:
    """PyTorch's, and JAX's if it takes part."""
    if workload in GRADIENTS:
        return "torch_gradients.py", "jax_burgers.py" if workload == "burgers" else None
    return "torch_step.py", None if workload in FINETUNING else "jax_step.py"  # transformers has no JAX.


@dataclass(frozen=True)
class Peers:
    """Those that take part in a race."""

    builds: Sequence[str]
    torch_modes: Sequence[str]

    def race(self, benchmarks: dict[str, str], workload: str, rounds: int, seconds: float) -> Race:
        """Graft has a side for each of its benchmarks."""
        torch_script, jax_script = scripts_for(workload)
        scripts = [PeerScript(build, PEERS / torch_script) for build in self.builds if build != "jax"]
        if "jax" in self.builds and jax_script:
            scripts.append(PeerScript("jax", PEERS / jax_script))
        own = {side: graft_side(benchmark, seconds) for side, benchmark in benchmarks.items()}
        with running(scripts, [workload, *self.torch_modes], seconds) as sides:
            return race(workload, own, rounds, sides)


def verdict(found: Race, side: str = "graft") -> list[str]:
    graft_ms = found.own[side]["step_ms"]
    ratio = found.fastest_ms / graft_ms
    return [milliseconds(graft_ms), milliseconds(found.fastest_ms), found.fastest, f"**{ratio:.2f}**"]


def against_peers(peers: Peers, names: list[str], rounds: int, seconds: float) -> None:
    peak = max(run_graft("peak/fma", f"{seconds}s")["flops"] for _ in range(rounds))
    races = {name: peers.race({"graft": f"step/{name}"}, name, rounds, seconds) for name in names}
    rows = []
    for name, found in races.items():
        graft = found.own["graft"]
        rate = operations_a_step(name) / (graft["step_ms"] / 1e3)
        eager = [figures for peer, figures in found.peers.items() if peer.endswith(" eager")]
        eager_rss_mb = min((figures["peak_rss_mb"] for figures in eager), default=math.nan)
        rows.append(
            [
                name,
                *verdict(found),
                f"{rate / peak:.0%}",
                f"{graft['first_step_ms'] - graft['step_ms']:+.0f}",
                f"{graft['peak_rss_mb']:.0f} / {eager_rss_mb:.0f}",
            ]
        )
    print_table(["Workload", *VERDICT, "Of peak", "First step ms", "RSS MB, Graft / eager"], rows)
    print_peers(races)
    print(f"\nFMA peak: {peak / 1e9:.0f} GFLOP/s")


def print_verdicts(heading: str, races: dict[str, Race]) -> None:
    print_table([heading, *VERDICT], [[name, *verdict(found)] for name, found in races.items()])
    print_peers(races)


def at_odd_sizes(peers: Peers, names: list[str], rounds: int, seconds: float) -> None:
    races = {name: peers.race({"graft": f"odd/{name}"}, f"odd-{name}", rounds, seconds) for name in names}
    print_verdicts("Workload at odd sizes", races)


def with_gradients(peers: Peers, names: list[str], rounds: int, seconds: float) -> None:
    races = {name: peers.race({"graft": f"gradients/{name}"}, name, rounds, seconds) for name in names}
    print_verdicts("Workload", races)


def in_precisions(
    precisions: Sequence[str], peers: Peers, names: list[str], rounds: int, seconds: float
) -> None:
    races = {}
    for name in names:
        benchmarks = {each: f"step/{name}" if each == "f32" else f"step/{name}-{each}" for each in precisions}
        races[name] = peers.race(benchmarks, name, rounds, seconds)
    rows = [
        [name, precision, *verdict(found, precision), f"{found.own[precision]['peak_rss_mb']:.0f}"]
        for name, found in races.items()
        for precision in found.own
    ]
    print_table(["Workload", "Precision", *VERDICT, "Graft's RSS MB"], rows)
    print_peers(races)


def against_itself(names: list[str], rounds: int, seconds: float) -> None:
    kinds = ["step", "unfused", "one_thread", "tenfold"]
    rows = []
    for name in names:
        sides = {kind: graft_side(f"{kind}/{name}", seconds) for kind in kinds}
        found = medians(take_turns(name, sides, rounds))
        ratios = [found[kind]["step_ms"] / found["step"]["step_ms"] for kind in kinds[1:]]
        ratios.append(found["tenfold"]["peak_rss_mb"] / found["step"]["peak_rss_mb"])
        rows.append([name, *(f"{ratio:.2f}" for ratio in ratios)])
    print_table(["Relative to the step", "Unfused", "One thread", "10 x batch", "10 x batch, RSS"], rows)


def against_estimates(names: list[str], rounds: int, seconds: float) -> None:
    """The cost model's times beside the measured ones, and its speed-ups on more cores than there are."""
    rows = []
    for name in names:
        estimates = run_graft(f"simulate/{name}", "1x")
        sides = {kind: graft_side(f"{kind}/{name}", seconds) for kind in ["one_thread", "step"]}
        found = medians(take_turns(name, sides, rounds))
        alone_ms, together_ms = (found[kind]["step_ms"] for kind in sides)
        rows.append(
            [
                name,
                *estimate_beside(estimates["one_thread_ms"], alone_ms),
                *estimate_beside(estimates["estimated_ms"], together_ms),
                f"**{alone_ms / together_ms:.2f}**",
                *(f"{estimates[f'speedup_{threads}']:.1f}" for threads in (16, 64)),
            ]
        )
    times = ["1 thread, ms", "Estimated", f"{estimates['threads']:.0f} threads, ms", "Estimated"]
    print_table(["Workload", *times, "Speed-up", "Simulated on 16", "Simulated on 64"], rows)


def estimate_beside(estimated_ms: float, measured_ms: float) -> list[str]:
    error = estimated_ms / measured_ms - 1
    return [milliseconds(measured_ms), f"{milliseconds(estimated_ms)} ({error:+.0%})"]


def against_other_build(names: list[str], rounds: int, seconds: float, program: Path) -> None:
    """Takes the ratio within each round, where the two builds meet the same machine."""
    rows = []
    for name in names:
        benchmark = f"step/{name}"
        sides = {"this": graft_side(benchmark, seconds), "other": graft_side(benchmark, seconds, program)}
        runs = take_turns(name, sides, rounds)
        this, other = ([run["step_ms"] for run in runs[side]] for side in sides)
        ratios = [this_ms / other_ms for this_ms, other_ms in zip(this, other, strict=True)]
        low, median, high = statistics.quantiles(ratios, method="inclusive")
        times = [milliseconds(statistics.median(each)) for each in (this, other)]
        spread = f"{low:.3f} to {high:.3f}"
        rows.append([name, *times, f"**{median:.3f}**", spread, f"{min(this) / min(other):.3f}"])
    header = ["Workload", "This ms", "Other ms", "This / other", "Middle half of rounds", "Best / best"]
    print_table(header, rows)


def main() -> None:
    usual_workloads = {
        "peers": STEPS,
        "finetuning": FINETUNING,
        "precisions": [name for name in FINETUNING if name != "smollm-long"],
        "odd": ODD_SIZES,
        "gradients": GRADIENTS,
        "self": STEPS,
        "threads": STEPS + FINETUNING,
        "against": STEPS,
    }
    parser = argparse.ArgumentParser(prog="./run bench", description=__doc__)
    parser.add_argument("workloads", nargs="*", metavar="WORKLOAD", help="by default all of the table's")
    parser.add_argument("--table", choices=usual_workloads, default="peers", help="what to compare with")
    parser.add_argument("--other", type=Path, metavar="PATH", help="a graft_bench, for --table against")
    parser.add_argument("--precisions", nargs="+", choices=PRECISIONS, help="Graft's, for --table precisions")
    parser.add_argument("--builds", nargs="+", choices=BUILDS, default=BUILDS, help="of the peers")
    parser.add_argument(
        "--modes",
        nargs="+",
        choices=F32_MODES + BF16_MODES,
        help="of PyTorch; by default those in f32, and for --table precisions all",
    )
    add_round_options(parser)
    arguments = parser.parse_args()
    usual = usual_workloads[arguments.table]
    names = arguments.workloads or usual
    known = STEPS + FINETUNING if arguments.table in ("against", "precisions") else usual
    if unknown := set(names) - set(known):
        parser.error(f"the table {arguments.table} has no workload {unknown.pop()}, but {', '.join(known)}")
    if (arguments.table == "against") != (arguments.other is not None):
        parser.error("--table against and --other go together")
    if arguments.precisions and arguments.table != "precisions":
        parser.error("--precisions is for --table precisions")

    usual_modes = F32_MODES + BF16_MODES if arguments.table == "precisions" else F32_MODES
    peers = Peers(arguments.builds, arguments.modes or usual_modes)
    tables: dict[str, Callable[[list[str], int, float], None]] = {
        "peers": partial(against_peers, peers),
        "finetuning": partial(against_peers, peers),
        "precisions": partial(in_precisions, arguments.precisions or PRECISIONS, peers),
        "odd": partial(at_odd_sizes, peers),
        "gradients": partial(with_gradients, peers),
        "self": against_itself,
        "threads": against_estimates,
    }
    if arguments.table in tables:
        tables[arguments.table](names, arguments.rounds, arguments.seconds)
        return
    if not arguments.other.is_file() or not os.access(arguments.other, os.X_OK):
        parser.error(f"{arguments.other} is not a program")
    if arguments.rounds < 2:
        parser.error("--table against needs at least 2 rounds")
    against_other_build(names, arguments.rounds, arguments.seconds, arguments.other.resolve())


if __name__ == "__main__":
    main()
