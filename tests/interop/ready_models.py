"""Trains each ready model a little, and reads what that writes with other programs."""

import csv
import io
import json
import struct
from datetime import date, timedelta
from pathlib import Path

import numpy as np
import onnx
from onnx_runtime import TOLERANCE, Session
from programs import GRAFT, ROOT, Array, graft_outputs, require, require_close, run
from safetensors.numpy import load_file
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

SAMPLES = 24
CONTEXT = 16


def train(scratch: Path, *flags: object) -> Path:
    folder = scratch / "run"
    run(GRAFT, "train", "--steps", 12, "--batch", 8, "--log-every", 4, "--out", folder, *flags)
    for name in ("model.onnx", "model.safetensors"):
        run(GRAFT, "export", folder / "last.ckpt", "--to", scratch / name)
    check_events(folder)
    check_safetensors(scratch)
    return folder / "last.ckpt"


def check_events(folder: Path) -> None:
    events = EventAccumulator(str(folder)).Reload()
    lines = [json.loads(line) for line in (folder / "metrics.jsonl").read_text().splitlines()]
    for tag in ("loss", "lr", "valid_loss"):
        wanted = [(line["step"], float(np.float32(line[tag]))) for line in lines if tag in line]
        found = [(event.step, event.value) for event in events.Scalars(tag)]
        require(wanted and found == wanted, f"TensorBoard reads {tag} as {found}, not {wanted}")


def check_safetensors(scratch: Path) -> None:
    """ONNX Runtime's results vouch for the ONNX file's weights, so those stand for Graft's."""
    stored = {tensor.name: tensor for tensor in onnx.load(scratch / "model.onnx").graph.initializer}
    tensors = {
        name.removesuffix("_l0"): tensor
        for name, tensor in load_file(scratch / "model.safetensors").items()
        if not name.endswith(".num_batches_tracked")
    }
    require(set(tensors) == {name for name in stored if name[0] != "/"}, "the two exports' names differ")
    for name, tensor in tensors.items():
        require_close(name, tensor, onnx.numpy_helper.to_array(stored[name]), 0)


def compare(session: Session, x: Array, wanted: Array) -> float:
    wanted = wanted.reshape(*x.shape[: 2 if x.dtype == np.int64 else 1], -1)
    return max(require_close(f"batch {n}", session(x=x[:n]), wanted[:n], TOLERANCE) for n in (1, 5, len(x)))


def check_image_model(kind: str, scratch: Path) -> str:
    random = np.random.default_rng(0)
    images = random.integers(0, 256, (SAMPLES, 12, 16), np.uint8)
    for name, array in (("images-idx3", images), ("labels-idx1", np.arange(SAMPLES, dtype=np.uint8) % 4)):
        header = struct.pack(f">HBB{array.ndim}I", 0, 8, array.ndim, *array.shape)
        (scratch / f"train-{name}-ubyte").write_bytes(header + array.tobytes())
    wanted = graft_outputs(train(scratch, "--model", kind, "--data", scratch), scratch, scratch)
    error = compare(Session(scratch / "model.onnx"), images[:, None].astype(np.float32), wanted)
    return f"largest difference {error:.1e}"


def check_language_model(kind: str, scratch: Path) -> str:
    text = (ROOT / "LICENSE").read_text(encoding="utf-8")[: SAMPLES * CONTEXT + 1]
    data = scratch / "text.txt"
    data.write_text(text, encoding="utf-8")
    model = train(scratch, "--model", kind, "--data", data, "--context", CONTEXT, "--layers", 2)
    wanted = graft_outputs(model, data, scratch).reshape(SAMPLES, CONTEXT, -1)
    session = Session(scratch / "model.onnx")
    vocabulary = json.loads(session.metadata["vocabulary"])
    x = np.array([vocabulary.index(letter) for letter in text[:-1]], np.int64).reshape(SAMPLES, CONTEXT)
    error = max(compare(session, x[:, :length], wanted[:, :length]) for length in (1, 7, CONTEXT))
    return f"largest difference {error:.1e}"


def check_rows_model(scratch: Path) -> str:
    """Regression of two outputs on columns in different units, one of them constant."""
    random = np.random.default_rng(0)
    x = (random.normal(size=(SAMPLES, 3)) * [1e5, 1e-2, 0] + [3e5, 0, 7]).astype(np.float32)
    data, labels = scratch / "x.npy", scratch / "y.npy"
    np.save(data, x)
    np.save(labels, random.normal(size=(SAMPLES, 2)) * [3, 0.5] + [1, -2])
    run(GRAFT, "train", "--steps", 12, "--data", data, "--labels", labels, "--out", scratch / "run")
    run(GRAFT, "export", scratch / "run/last.ckpt", "--to", scratch / "model.onnx")
    x[:, 2] = 9
    np.save(data, x)
    printed = run(GRAFT, "predict", scratch / "run/last.ckpt", "--data", data)
    wanted = np.loadtxt(io.StringIO(printed), delimiter=",", skiprows=1)
    return f"largest difference {compare(Session(scratch / 'model.onnx'), x, wanted):.1e}"


def date_parts(day: date) -> dict[str, int]:
    days = (day - date(1970, 1, 1)).days
    return {"days": days, "month": day.month, "day": day.day, "weekday": day.isoweekday()}


def check_table_model(scratch: Path) -> str:
    """Regression on numbers, categories and dates with missing cells, against `graft predict`."""
    rows = [
        {
            "mass": str(3000 + 97 * i) if i % 5 else "",
            "island": ["north", "east", "west", ""][i % 4],
            "seen": str(date(2023, 1, 1) + timedelta(30 * i)) if i % 7 else "",
            "y": i / 3,
        }
        for i in range(SAMPLES)
    ]
    data = scratch / "table.csv"

    def write() -> None:
        lines = ["{mass},{island},{seen},{y}\n".format(**row) for row in rows]
        data.write_text("mass,island,seen,y\n" + "".join(lines))

    write()
    model = train(scratch, "--data", data, "--target", "y")
    rows[1]["seen"] = "2031-05-17"
    write()
    printed = run(GRAFT, "predict", model, "--data", data)
    wanted = np.array([float(row["prediction"]) for row in csv.DictReader(io.StringIO(printed))])

    session = Session(scratch / "model.onnx")

    def cell(column: str, written: str) -> float:
        categories = json.loads(session.metadata.get(f"categories.{column}", "[]"))
        if written and column.startswith("seen."):
            written = str(date_parts(date.fromisoformat(written))[column.removeprefix("seen.")])
        if categories:
            return float(categories.index(written)) if written in categories else np.nan
        return float(written) if written else np.nan

    columns = json.loads(session.metadata["columns"])
    x = [[cell(column, str(row[column.split(".")[0]])) for column in columns] for row in rows]
    return f"largest difference {compare(session, np.array(x, np.float32), wanted):.1e}"
