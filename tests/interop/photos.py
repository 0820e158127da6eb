"""What a model sees of a photo, and what `graft predict` says of it, against timm and transformers."""

import csv
import io
import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import sklearn.datasets
import timm
import torch
import transformers
from huggingface_hub import snapshot_download
from image_models import PUBLISHED, TOLERANCE, is_of_timm, loaded, result_of
from PIL import Image, ImageOps
from programs import GRAFT, GRAFT_SIDE, Array, graft_outputs, require, require_close, run
from safetensors.numpy import load_file

# One step of a byte is 0.004 or more, so this admits only the rounding of the normalising.
PIXEL_TOLERANCE = 1e-6
ORIENTATION = 0x0112

# Changes to a preprocessor_config.json or a pretrained_cfg, for the ways in which other models differ.
PROCESSORS: list[dict[str, Any]] = [
    {"image_processor_type": "ViTImageProcessor", "size": {"height": 40, "width": 56}, "resample": 1},
    {"image_processor_type": "ViTImageProcessor", "size": 32, "do_rescale": False, "do_normalize": False},
    {"image_processor_type": "DeiTImageProcessor", "size": 45, "crop_size": 40},
    {"image_processor_type": "ConvNextImageProcessor", "size": {"shortest_edge": 384}},
    {"image_processor_type": "ConvNextImageProcessor", "size": 50, "crop_pct": 0.9, "resample": 0},
    {"image_processor_type": "BitImageProcessor", "size": 31, "crop_size": {"height": 36, "width": 40}},
    {"image_processor_type": "BitImageProcessor", "do_resize": False, "crop_size": 100, "image_mean": 0.3},
]
TIMM_CONFIGS: list[dict[str, Any]] = [
    {"input_size": [3, 48, 64], "crop_mode": "squash", "crop_pct": 0.9, "interpolation": "bilinear"},
    {"input_size": [3, 50, 50], "crop_pct": 1.15, "interpolation": "lanczos"},
]


def published(name: str) -> Path:
    return Path(snapshot_download(name, allow_patterns=["*.json", "model.safetensors"]))


def write_photos(folder: Path) -> list[Path]:
    """scikit-learn's two photos, in several sizes, modes and formats. The paths are in Graft's order."""
    folder.mkdir()
    china, flower = (Image.fromarray(pixels) for pixels in sklearn.datasets.load_sample_images().images)
    on_its_side = Image.Exif()
    on_its_side[ORIENTATION] = 6
    china.save(folder / "plain.jpg")
    china.resize((2001, 1334)).save(folder / "large.JPEG", progressive=True)
    china.crop((0, 0, 333, 427)).convert("L").save(folder / "grey.png")
    flower.save(folder / "turned.jpg", exif=on_its_side)
    flower.resize((97, 61)).save(folder / "small.webp")
    flower.crop((0, 150, 640, 251)).convert("P").save(folder / "wide.png")
    return sorted(folder.iterdir())


def transform_of(model: Path) -> Callable[[Image.Image], Any]:
    if is_of_timm(model):
        own = json.loads((model / "config.json").read_text())["pretrained_cfg"]
        transform: Callable[[Image.Image], Any]
        transform = timm.data.create_transform(**timm.data.resolve_data_config(pretrained_cfg=own))
        return transform
    processor = transformers.AutoImageProcessor.from_pretrained(model, backend="pil")
    return lambda photo: processor(photo).pixel_values[0]


def their_pixels(model: Path, photos: list[Path]) -> Array:
    transform = transform_of(model)
    upright = (ImageOps.exif_transpose(Image.open(path)).convert("RGB") for path in photos)
    return np.stack([np.asarray(transform(photo), np.float32) for photo in upright])


def compare_pixels(what: str, model: Path, photos: list[Path], scratch: Path) -> float:
    run(GRAFT_SIDE, "pixels", model, photos[0].parent, scratch / "pixels.safetensors")
    found = load_file(scratch / "pixels.safetensors")["x"]
    return require_close(what, found, their_pixels(model, photos), PIXEL_TOLERANCE)


def check_pixels(scratch: Path) -> str:
    photos = write_photos(scratch / "photos")
    errors = [compare_pixels(name, published(name), photos, scratch) for name in PUBLISHED]
    made = scratch / "made"
    made.mkdir()
    (made / "config.json").write_text(json.dumps({"model_type": "vit"}))
    for keys in PROCESSORS:
        (made / "preprocessor_config.json").write_text(json.dumps(keys))
        errors.append(compare_pixels(str(keys), made, photos, scratch))
    for keys in TIMM_CONFIGS:
        (made / "config.json").write_text(json.dumps({"architecture": "resnet18", "pretrained_cfg": keys}))
        errors.append(compare_pixels(str(keys), made, photos, scratch))
    return f"{len(errors)} sets of steps on {len(photos)} photos, inputs {max(errors):.1e}"


def compare_predictions(model: Path, folder: Path, photos: list[Path], scratch: Path) -> float:
    """Graft's `model` against the library's reading of `folder`, from the files to the printed rows."""
    theirs = loaded(folder)
    with torch.no_grad():
        outputs = result_of(theirs, their_pixels(folder, photos))
    found = graft_outputs(model, photos[0].parent, scratch).reshape(outputs.shape)
    error = require_close(str(model), found, outputs.numpy(), TOLERANCE)

    config = json.loads((folder / "config.json").read_text())
    if not is_of_timm(folder) and "id2label" not in config:
        return error  # It has no head.
    names = config.get("label_names") or config.get("id2label") or {}
    labels = {str(number): name for number, name in enumerate(names)} if isinstance(names, list) else names
    rows = list(csv.DictReader(io.StringIO(run(GRAFT, "predict", model, "--data", photos[0].parent))))
    probabilities, classes = outputs.softmax(1).max(1)
    wanted = [
        (labels.get(str(c), str(c)), str(path)) for c, path in zip(classes.tolist(), photos, strict=True)
    ]
    require([(row["prediction"], row["file"]) for row in rows] == wanted, f"{model} predicts {rows}")
    printed = np.array([float(row["probability"]) for row in rows])
    require_close(f"{model}, probabilities", printed, probabilities.numpy(), TOLERANCE)
    return error


def check_predictions(scratch: Path) -> str:
    photos = write_photos(scratch / "photos")
    errors = [compare_predictions(published(name), published(name), photos, scratch) for name in PUBLISHED]
    return f"{len(errors)} models on {len(photos)} photos, outputs {max(errors):.1e}"


def check_tuned(scratch: Path) -> str:
    """A model that is tuned at another size, and exported, takes photos in its library as in Graft."""
    photos = write_photos(scratch / "photos")
    for number, photo in enumerate(photos):
        link = scratch / "classes" / ("even", "odd")[number % 2] / photo.name
        link.parent.mkdir(parents=True, exist_ok=True)
        link.symlink_to(photo)
    errors = []
    for number, name in enumerate(["timm/resnet18.a1_in1k", "microsoft/resnet-50", "facebook/dinov2-small"]):
        out = scratch / f"run{number}"
        flags = ["--data", scratch / "classes", "--image-size", 70, "--steps", 2, "--out", out]
        run(GRAFT, "train", "--init", published(name), *flags)
        run(GRAFT, "export", out / "last.ckpt", "--to", f"{out}/folder/")
        errors.append(compare_predictions(out / "last.ckpt", out / "folder", photos, scratch))
    return f"{len(errors)} models, outputs {max(errors):.1e}"
