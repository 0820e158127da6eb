"""A peer's side of a race: it starts once, and then times its step whenever it is asked to.

It prints a line of JSON when it is ready, and answers each line "MODE SECONDS" on its input with another.
"""

import json
import resource
import statistics
import sys
import time
from collections.abc import Callable
from typing import Any

Step = Callable[[], float]  # Returns the loss, which waits for the step to end.
Agreement = Callable[[Any], Any]  # Gives every rank the value that the first rank passes.

LEAST_STEPS = 3
SPIN_SECONDS = 0.2  # OpenMP's idle threads spin for this long, and would slow whoever is timed next.


def alone(value: Any) -> Any:
    return value


def median_step_ms(step: Step, seconds: float, agreed: Agreement) -> float:
    times: list[float] = []
    stop = time.perf_counter() + seconds
    while agreed(len(times) < LEAST_STEPS or time.perf_counter() < stop):
        start = time.perf_counter()
        step()
        times.append(time.perf_counter() - start)
    return 1e3 * statistics.median(times)


def serve(modes: list[str], step_in: Callable[[str], Step], agreed: Agreement = alone) -> None:
    """`step_in` switches to a mode and returns its step. The memory reported is the first mode's."""
    for mode in 2 * modes[:1]:  # Only the second step finds the optimizer's state beside its own tensors.
        step_in(mode)()
    peak_rss_mb = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    for mode in modes[1:]:
        step_in(mode)()
    time.sleep(SPIN_SECONDS)
    print(json.dumps({"modes": modes, "peak_rss_mb": peak_rss_mb}), flush=True)

    while request := agreed(sys.stdin.readline()):
        mode, seconds = request.split()
        step_ms = median_step_ms(step_in(mode), float(seconds), agreed)
        time.sleep(SPIN_SECONDS)
        print(json.dumps({"step_ms": step_ms}), flush=True)
