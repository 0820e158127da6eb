"""Times Graft's training steps beside PyTorch's and JAX's, or beside another build's, and prints a table.

The sides take turns, and every figure is the median over the rounds. Within a round a peer counts its median
step and Graft its mean, so a stall counts against Graft alone.
"""

import argparse
import os
import statistics
from pathlib import Path

from graft_runs import graft_side, run_graft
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

STEPS = ["tiny", "mlp", "cnn", "resnet20", "lstm", "gpt", "gpt-wide"]
ODD_SIZES = ["mlp", "cnn", "resnet20", "lstm", "gpt"]
FINETUNING = ["minilm", "smollm", "smollm-long", "resnet18", "vit"]
TORCH_SCRIPTS = [PeerScript(build, PEERS / "torch_step.py") for build in TORCH_BUILDS]
JAX_SCRIPT = PeerScript("jax", PEERS / "jax_step.py")
VERDICT = ["Graft ms", "Peer ms", "Fastest peer", "Times as fast"]


def race_peers(benchmark: str, workload: str, rounds: int, seconds: float) -> Race:
    # transformers has no models for JAX.
    scripts = TORCH_SCRIPTS if workload in FINETUNING else [*TORCH_SCRIPTS, JAX_SCRIPT]
    with running(scripts, [workload], seconds) as peers:
        return race(workload, {"graft": graft_side(benchmark, seconds)}, rounds, peers)


def verdict(found: Race) -> list[str]:
    graft_ms = found.own["graft"]["step_ms"]
    ratio = found.fastest_ms / graft_ms
    return [milliseconds(graft_ms), milliseconds(found.fastest_ms), found.fastest, f"**{ratio:.2f}**"]


def against_peers(names: list[str], rounds: int, seconds: float) -> None:
    peak = max(run_graft("peak/fma", f"{seconds}s")["flops"] for _ in range(rounds))
    races = {name: race_peers(f"step/{name}", name, rounds, seconds) for name in names}
    rows = []
    for name, found in races.items():
        graft = found.own["graft"]
        rate = operations_a_step(name) / (graft["step_ms"] / 1e3)
        eager_rss_mb = min(found.peers[f"{build} eager"]["peak_rss_mb"] for build in TORCH_BUILDS)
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


def at_odd_sizes(names: list[str], rounds: int, seconds: float) -> None:
    races = {name: race_peers(f"odd/{name}", f"odd-{name}", rounds, seconds) for name in names}
    rows = [[name, *verdict(found)] for name, found in races.items()]
    print_table(["Workload at odd sizes", *VERDICT], rows)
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
    tables = {
        "peers": against_peers,
        "finetuning": against_peers,
        "odd": at_odd_sizes,
        "self": against_itself,
        "threads": against_estimates,
    }
    usual_workloads = {"finetuning": FINETUNING, "odd": ODD_SIZES, "threads": STEPS + FINETUNING}
    parser = argparse.ArgumentParser(prog="./run bench", description=__doc__)
    parser.add_argument("workloads", nargs="*", metavar="WORKLOAD", help="by default all of the table's")
    parser.add_argument("--table", choices=[*tables, "against"], default="peers", help="what to compare with")
    parser.add_argument("--other", type=Path, metavar="PATH", help="a graft_bench, for --table against")
    add_round_options(parser)
    arguments = parser.parse_args()
    usual = usual_workloads.get(arguments.table, STEPS)
    names = arguments.workloads or usual
    known = STEPS + FINETUNING if arguments.table == "against" else usual
    if unknown := set(names) - set(known):
        parser.error(f"the table {arguments.table} has no workload {unknown.pop()}, but {', '.join(known)}")
    if (arguments.table == "against") != (arguments.other is not None):
        parser.error("--table against and --other go together")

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
