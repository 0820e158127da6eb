"""Times single operators beside PyTorch's, on a small and on a large input. Each side uses all cores.

PyTorch's figure is that of its fastest build and style. An operator on images has a second row, in which
PyTorch's lie channels-last.
"""

import argparse

from graft_runs import graft_side
from peer_processes import PEERS, TORCH_BUILDS, PeerScript, running
from rounds import Race, add_round_options, print_table, race

SIZES = ("small", "large")
STYLES = ("eager", "compile")


def microseconds(ms: float) -> str:
    return f"{1e3 * ms:,.0f}" if ms >= 0.01 else f"{1e3 * ms:.1f}"


def cells(found: Race) -> list[str]:
    own_ms = found.own["graft"]["step_ms"]
    return [microseconds(own_ms), microseconds(found.fastest_ms), f"**{found.fastest_ms / own_ms:.2f}**"]


def main() -> None:
    parser = argparse.ArgumentParser(prog="./run bench operators", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="OPERATOR", help="all, if none is given")
    parser.add_argument("--builds", nargs="+", choices=TORCH_BUILDS, default=TORCH_BUILDS)
    parser.add_argument("--styles", nargs="+", choices=STYLES, default=STYLES)
    add_round_options(parser)
    parser.set_defaults(seconds=0.1)
    arguments = parser.parse_args()

    scripts = [PeerScript(build, PEERS / "torch_operators.py") for build in arguments.builds]
    rows = []
    with running(scripts, [",".join(arguments.styles), *arguments.names], arguments.seconds) as peers:
        # A peer is called "BUILD OPERATOR/LAYOUT/SIZE/STYLE".
        for name, layout in dict.fromkeys(tuple(peer.split()[1].split("/")[:2]) for peer in peers):
            rows.append([name if layout == "plain" else f"{name}, against {layout}"])
            for size in SIZES:
                own = {"graft": graft_side(f"operator/{name}/{size}", arguments.seconds)}
                rivals = {peer: side for peer, side in peers.items() if f" {name}/{layout}/{size}/" in peer}
                rows[-1] += cells(race(name, own, arguments.rounds, rivals))
    header = [cell for size in SIZES for cell in (f"{size.title()}: Graft µs", "PyTorch µs", "Times as fast")]
    print_table(["Operator", *header], rows)


if __name__ == "__main__":
    main()
