"""ONNX files, as ONNX's checker and ONNX Runtime see them."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
from onnxruntime.capi.onnxruntime_pybind11_state import InvalidArgument
from programs import GRAFT, GRAFT_SIDE, Array, Mismatch, require, require_close, run
from safetensors.numpy import load_file

TOLERANCE = 1e-4
RELATIVE_TOLERANCE = 1e-5
SMALLEST_SCALE = 1e-32  # Below it, whether denormals are flushed would show.
FATAL = 4  # A run's errors are raised, and need not be logged too.


class Session:
    def __init__(self, path: Path) -> None:
        onnx.checker.check_model(path, full_check=True)
        options = onnxruntime.SessionOptions()
        options.log_severity_level = FATAL
        options.intra_op_num_threads = 1
        self._session = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
        self.metadata: dict[str, str] = self._session.get_modelmeta().custom_metadata_map

    def __call__(self, **inputs: Array) -> Array:
        return self._session.run(None, inputs)[0]


Comparison = Callable[[str, Array, Array], float]


def absolute_error(what: str, found: Array, wanted: Array) -> float:
    return require_close(what, found, wanted, TOLERANCE)


def relative_error(what: str, found: Array, wanted: Array) -> float:
    if wanted.dtype != np.float32:
        return require_close(what, found, wanted, 0)
    sizes = np.abs(wanted.astype(np.float64))
    scale = np.where(np.isfinite(sizes), np.maximum(sizes, SMALLEST_SCALE), 1)
    return require_close(what, found / scale, wanted / scale, RELATIVE_TOLERANCE)


def check_file(path: Path, compare: Comparison) -> list[float]:
    session = Session(path)
    errors = []
    for recorded in sorted(path.parent.glob(f"{path.stem}.*.safetensors")):
        arrays = load_file(recorded)
        wanted = arrays.pop("y")
        errors.append(compare(recorded.stem, session(**arrays), wanted))
    require(errors, "Graft recorded no run")
    return errors


def check_cases(kind: str, compare: Comparison, scratch: Path) -> str:
    run(GRAFT_SIDE, kind, scratch)
    paths = sorted(scratch.glob("*.onnx"), key=lambda path: int(path.stem))
    errors, faults = [], []
    for path in paths:
        try:
            errors += check_file(path, compare)
        except Exception as fault:  # ONNX Runtime's errors have no common base.
            faults.append(f"{onnx.load(path).metadata_props[0].value}: {fault}")
    if faults:
        raise Mismatch("\n".join(faults))
    return f"{len(paths)} files, {len(errors)} runs, largest difference {max(errors):.1e}"


def check_wrong_indices(scratch: Path) -> str:
    """A token outside the vocabulary fails the run, as in Graft."""
    np.save(scratch / "tokens.npy", np.arange(40, dtype=np.int32) % 5)
    flags = ["--model", "gru", "--context", 4, "--steps", 1, "--batch", 2, "--valid-fraction", 0]
    run(GRAFT, "train", "--data", scratch / "tokens.npy", "--out", scratch / "run", *flags)
    run(GRAFT, "export", scratch / "run" / "last.ckpt", "--to", scratch / "model.onnx")
    session = Session(scratch / "model.onnx")
    session(x=np.array([[0, 4]]))
    for token in (-1, 5):
        try:
            session(x=np.array([[0, token]]))
        except InvalidArgument:
            continue
        raise Mismatch(f"the token {token} was accepted")
    return "-1 and 5 are refused"
