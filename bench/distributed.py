"""Times 2 ranks of 1 thread beside 1 rank and PyTorch's DistributedDataParallel, and estimates more nodes.

The sides take turns, and every figure is the median over the rounds.
"""

import argparse
import json
import math
import os
import subprocess
from functools import partial

from peer_processes import PEERS, ROOT, TORCH_BUILDS, PeerScript, running
from rounds import Figures, Race, add_round_options, print_peers, print_table, race

PROGRAM = ROOT / "build" / "graft_bench_ranks"
MPIEXEC = ROOT / ".env" / "bin" / "mpiexec"
ON_THIS_MACHINE = {"OMP_NUM_THREADS": "1", "HYDRA_IFACE": "lo", "UCX_TLS": "self,sm"}
WORKLOADS = ("cnn", "gpt")
SHARES = (1, 2)  # A rank has the single rank's whole batch, or half of it.

# The estimate's assumptions: networks by their bits a second and their seconds a message.
NETWORKS = {"10 Gb/s": (10e9, 20e-6), "100 Gb/s": (100e9, 2e-6)}
NODES = (8, 64)
BUCKET_BYTES = 2**20


def run(*command: object) -> Figures:
    output = subprocess.check_output([str(word) for word in command], env=os.environ | ON_THIS_MACHINE)
    return json.loads(output.splitlines()[-1])


def measure(name: str, shares: int, rounds: int, seconds: float) -> Race:
    own = {
        "alone": partial(run, PROGRAM, name, seconds, 1),
        "graft": partial(run, MPIEXEC, "-n", 2, PROGRAM, name, seconds, shares),
    }
    scripts = [PeerScript(build, PEERS / "torch_ddp.py") for build in TORCH_BUILDS]
    with running(scripts, [name, shares], seconds) as peers:
        return race(f"{name}/{shares}", own, rounds, peers)


def comparison(found: Race) -> list[str]:
    batch = found.own["graft"]["samples"]
    alone = 1e3 * found.own["alone"]["samples"] / found.own["alone"]["step_ms"]
    graft = 1e3 * batch / found.own["graft"]["step_ms"]
    ddp = 1e3 * batch / found.fastest_ms
    counts = [f"{count:.0f}" for count in (batch, alone, graft, ddp)]
    return [*counts, found.fastest, f"**{graft / alone:.2f}**", f"**{graft / ddp:.2f}**"]


def efficiency(alone: Figures, nodes: int, bits_a_second: float, message_seconds: float) -> float:
    """As if none of the exchange were hidden behind backprop."""
    sent_bytes = 2 * (nodes - 1) / nodes * alone["bytes"]
    messages = 2 * (nodes - 1) * math.ceil(alone["bytes"] / BUCKET_BYTES)
    compute = alone["step_ms"] / 1e3
    return compute / (compute + 8 * sent_bytes / bits_a_second + messages * message_seconds)


def estimate(alone: Figures) -> list[str]:
    shares = [efficiency(alone, nodes, *network) for network in NETWORKS.values() for nodes in NODES]
    return [f"{alone['step_ms']:.3g}", f"{alone['bytes'] / 1e6:.2f}", *(f"{share:.0%}" for share in shares)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_round_options(parser)
    arguments = parser.parse_args()
    found = {
        (name, shares): measure(name, shares, arguments.rounds, arguments.seconds)
        for name in WORKLOADS
        for shares in SHARES
    }

    print("Samples a second, with 1 thread a rank:\n")
    rates = ["1 rank", "2 ranks", "DDP"]
    print_table(
        ["Workload", "Global batch of 2 ranks", *rates, "Fastest DDP", "Times 1 rank", "Times DDP"],
        [[name, *comparison(each)] for (name, _), each in found.items()],
    )
    print_peers({f"{name}, {each.own['graft']['samples']:.0f}": each for (name, _), each in found.items()})
    print("\nEstimated efficiency, not measured:\n")
    columns = [f"{nodes} nodes, {network}" for network in NETWORKS for nodes in NODES]
    print_table(
        ["Workload", "Compute ms", "MB a step", *columns],
        [[name, *estimate(found[name, 1].own["alone"])] for name in WORKLOADS],
    )


if __name__ == "__main__":
    main()
