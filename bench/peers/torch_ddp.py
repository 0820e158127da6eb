"""PyTorch's DistributedDataParallel on Gloo over loopback: 2 ranks of 1 thread, with torch_step's models.

Usage: python torch_ddp.py WORKLOAD SHARES, where a rank has 1/SHARES of the batch. It then takes requests,
as turns.py describes.
"""

import contextlib
import io
import multiprocessing
import os
import sys
import tempfile
from functools import partial
from typing import Any

import torch
import torch.distributed as dist
from torch.nn.parallel import DistributedDataParallel
from torch_modes import serve_modes, set_up
from torch_step import training_step
from workloads import WORKLOADS, Workload


def from_first_rank(value: Any) -> Any:
    values = [value]
    dist.broadcast_object_list(values, 0)
    return values[0]


def run_rank(rank: int, meeting_place: str, workload: Workload) -> None:
    set_up()
    torch.set_num_threads(1)
    torch.manual_seed(rank)
    dist.init_process_group("gloo", init_method=f"file://{meeting_place}", rank=rank, world_size=2)
    distributed = partial(DistributedDataParallel, gradient_as_bucket_view=True, static_graph=True)
    with contextlib.redirect_stdout(sys.stdout if rank == 0 else io.StringIO()):
        serve_modes(partial(training_step, workload, wrap=distributed), agreed=from_first_rank)
    dist.destroy_process_group()


def main(name: str, shares: str) -> None:
    os.environ["GLOO_SOCKET_IFNAME"] = "lo"
    workload = WORKLOADS[name] | {"batch": WORKLOADS[name]["batch"] // int(shares)}
    with tempfile.TemporaryDirectory() as folder:
        meeting_place = f"{folder}/store"
        # Forking saves importing PyTorch again. This process is the first rank, as it gets the requests.
        forking = multiprocessing.get_context("fork")
        second_rank = forking.Process(target=run_rank, args=(1, meeting_place, workload), daemon=True)
        second_rank.start()
        run_rank(0, meeting_place, workload)
        second_rank.join()


if __name__ == "__main__":
    main(*sys.argv[1:])
