"""The families resnet and vit, and their exports, against timm, transformers, PEFT and ONNX Runtime."""

import csv
import json
import shutil
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import peft
import sklearn.datasets
import timm
import torch
import transformers
from huggingface_hub import snapshot_download
from onnx_runtime import Session
from PIL import Image
from programs import GRAFT, GRAFT_SIDE, Array, require, require_close, run
from safetensors.numpy import load_file, save_file

TOLERANCE = 1e-3
PUBLISHED = [
    "timm/resnet18.a1_in1k",
    "microsoft/resnet-50",
    "google/vit-base-patch16-224",
    "facebook/dinov2-small",
]
CLASSES = ["china", "flower"]

RESNET = {"embedding_size": 8, "hidden_sizes": [8, 16, 24], "depths": [1, 2, 1]}
VIT = {"hidden_size": 24, "num_hidden_layers": 2, "num_attention_heads": 3, "patch_size": 8, "image_size": 40}
TIMM_RESNET = {"layers": [1, 2, 1, 1], "channels": [8, 16, 16, 24], "num_classes": 5}
TIMM_VIT = {"embed_dim": 24, "depth": 2, "num_heads": 3, "patch_size": 8, "img_size": 40, "num_classes": 5}

# A class of transformers or an architecture of timm, its settings, and the height and width of its images.
SMALL_MODELS: dict[str, tuple[str, dict[str, Any], tuple[int, int]]] = {
    "basic": ("ResNetForImageClassification", RESNET | {"layer_type": "basic"}, (45, 38)),
    "bottleneck": (
        "ResNetForImageClassification",
        RESNET | {"downsample_in_bottleneck": True, "downsample_in_first_stage": True, "num_labels": 5},
        (64, 64),
    ),
    "bare resnet": ("ResNetModel", RESNET, (40, 40)),
    "vit": ("ViTForImageClassification", VIT | {"intermediate_size": 40, "num_labels": 5}, (40, 40)),
    "bare vit": (
        "ViTModel",
        VIT | {"intermediate_size": 32, "qkv_bias": False, "hidden_act": "gelu_new", "image_size": [24, 43]},
        (24, 43),
    ),
    "dinov2": ("Dinov2ForImageClassification", VIT | {"num_labels": 5}, (24, 58)),
    "bare dinov2": ("Dinov2Model", VIT | {"use_swiglu_ffn": True, "layer_norm_eps": 0.01}, (32, 32)),
    "timm basic": ("resnet18", TIMM_RESNET, (64, 64)),
    "timm tiered": ("resnet26t", TIMM_RESNET | {"stem_width": 8}, (75, 66)),
    "timm grouped": ("resnext50d_32x4d", TIMM_RESNET | {"cardinality": 2, "base_width": 48}, (64, 64)),
    "timm vit": ("vit_tiny_patch16_224", TIMM_VIT | {"mlp_ratio": 1.5}, (40, 40)),
    "timm dinov2": ("vit_small_patch14_dinov2", TIMM_VIT | {"num_classes": 0}, (40, 40)),
}


def is_of_timm(folder: Path) -> bool:
    return "architecture" in json.loads((folder / "config.json").read_text())


def loaded(folder: Path) -> Any:
    """Requires the library to find just the tensors that it wants. Only a ViT's pooler may be missing."""
    if is_of_timm(folder):
        return timm.create_model(f"local-dir:{folder}", pretrained=True).eval()
    kind = getattr(transformers, transformers.AutoConfig.from_pretrained(folder).architectures[0])
    model, report = kind.from_pretrained(folder, output_loading_info=True)
    faults = [key for keys in report.values() for key in keys if not key.startswith("pooler.")]
    require(not faults, f"transformers does not load all of {folder}: {report}")
    return model.eval()


def with_new_head(folder: Path) -> Any:
    if is_of_timm(folder):
        return timm.create_model(f"local-dir:{folder}", pretrained=True, num_classes=len(CLASSES))
    return transformers.AutoModelForImageClassification.from_pretrained(
        folder, num_labels=len(CLASSES), ignore_mismatched_sizes=True
    )


def save_folder(model: Any, folder: Path) -> None:
    if isinstance(model, transformers.PreTrainedModel):
        model.save_pretrained(folder)
    else:
        timm.models.save_for_hf(model, folder, safe_serialization=True)


def result_of(model: Any, x: Array) -> Any:
    """The logits, or else the embedding."""
    result = model(torch.from_numpy(x))
    if isinstance(result, torch.Tensor):
        return result
    if "logits" in result:
        return result.logits
    states = result.last_hidden_state
    return states[:, 0] if states.ndim == 3 else result.pooler_output.flatten(1)


def compare(what: str, found: Array, model: Any, x: Array) -> float:
    with torch.no_grad():
        return require_close(what, found, result_of(model, x).numpy(), TOLERANCE)


def graft_result(model: Path, inputs: dict[str, Array], scratch: Path, *frozen: str) -> Array:
    save_file(inputs, scratch / "in.safetensors")
    run(GRAFT_SIDE, "images", model, scratch, *frozen)
    return load_file(scratch / "out.safetensors")["y"]


def exported(model: Path, folder: Path, *flags: str) -> Path:
    run(GRAFT, "export", model, "--to", f"{folder}/", *flags)
    return folder


def onnx_result(model: Path, x: Array, scratch: Path) -> Array:
    """From batches of two sizes."""
    run(GRAFT, "export", model, "--to", scratch / "model.onnx")
    session = Session(scratch / "model.onnx")
    (scratch / "model.onnx").unlink()
    return np.concatenate([session(x=x[:1]), session(x=x)[1:]])


def write_random_model(name: str, folder: Path) -> Array:
    """Every weight, gain and statistic is large enough to show in the result. Gives images for the model."""
    kind, keys, size = SMALL_MODELS[name]
    torch.manual_seed(0)
    if timm.is_model(kind):
        model = timm.create_model(kind, **keys)
    else:
        model = getattr(transformers, kind)(getattr(transformers, kind).config_class(**keys))
    for key, tensor in model.state_dict().items():
        if tensor.ndim > 1:
            tensor.normal_(0, tensor[0].numel() ** -0.5)
        elif key.endswith(("bias", "running_mean")):
            tensor.normal_(0, 0.2)
        elif tensor.is_floating_point():
            tensor.uniform_(0.5, 1.5)
    save_folder(model, folder)
    return np.random.default_rng(0).normal(size=(4, 3, *size)).astype(np.float32)


def check_small_models(scratch: Path) -> str:
    """Each architecture and option, and its folder exported again."""
    errors = []
    for name in SMALL_MODELS:
        folder = scratch / name
        x = write_random_model(name, folder)
        found = graft_result(folder, {"x": x}, scratch)
        errors.append(compare(name, found, loaded(folder), x))
        errors.append(compare(f"{name}, exported", found, loaded(exported(folder, scratch / f"{name} 2")), x))
    return f"{len(SMALL_MODELS)} models and their exports, outputs {max(errors):.1e}"


def compare_step(name: str, freezes_norms: bool, scratch: Path) -> float:
    """Gives the error of a step's changes, as a share of the largest change."""
    folder = scratch / "start"
    shutil.rmtree(folder, ignore_errors=True)
    x = write_random_model(name, folder)
    model = loaded(folder).train()
    frozen = []
    for layer, module in model.named_modules():
        if freezes_norms and isinstance(module, torch.nn.BatchNorm2d):
            module.requires_grad_(False).eval()
            frozen.append(f"*{layer}.*")

    result = result_of(model, x)
    gradient = torch.randn_like(result)
    result.backward(gradient)
    torch.optim.SGD(model.parameters(), lr=1).step()
    save_folder(model, scratch / "stepped")
    graft_result(folder, {"x": x, "g": gradient.contiguous().numpy()}, scratch, *frozen)

    before = load_file(folder / "model.safetensors")
    wanted = load_file(scratch / "stepped" / "model.safetensors")
    errors = []
    for key, found in load_file(scratch / "stepped.safetensors").items():
        if key.endswith("num_batches_tracked"):  # Graft does not count.
            continue
        stored = key if key in wanted else key.partition(".")[2]  # A bare model's names have no prefix.
        scale = max(1, np.abs(wanted[stored] - before[stored]).max())
        errors.append(require_close(f"{name}: {key}", found / scale, wanted[stored] / scale, TOLERANCE))
    return max(errors)


def check_gradients(scratch: Path) -> str:
    """Every weight and running statistic after a step of gradient descent."""
    errors = [compare_step(name, False, scratch) for name in SMALL_MODELS]
    errors += [compare_step(name, True, scratch) for name in ("bottleneck", "timm basic")]
    return f"{len(errors)} steps, two with frozen norms, {max(errors):.1e}"


def write_photos(folder: Path) -> list[Path]:
    """scikit-learn's two photos, each in a class of its own, as a landscape and as a portrait."""
    files = []
    for name in CLASSES:
        (folder / name).mkdir(parents=True)
        pixels = sklearn.datasets.load_sample_image(f"{name}.jpg")
        for number, part in enumerate([pixels[:426, :639], pixels[:426, 150:434]]):
            files.append(folder / name / f"{number}.png")
            Image.fromarray(part).save(files[-1])
    return files


def prepared(photos: list[Path], folder: Path, model: Any) -> Array:
    """As the folder's library prepares them."""
    images = [Image.open(photo) for photo in photos]
    if is_of_timm(folder):
        transform = timm.data.create_transform(**timm.data.resolve_model_data_config(model))
        return np.stack([transform(image).numpy() for image in images])
    processor = transformers.AutoImageProcessor.from_pretrained(folder, backend="pil")
    return np.ascontiguousarray(processor(images, return_tensors="np").pixel_values)


def published(name: str) -> Path:
    return Path(snapshot_download(name, allow_patterns=["*config.json", "model.safetensors"]))


def check_published(scratch: Path) -> str:
    """On photos: in Graft, in ONNX Runtime, and from the exported folder."""
    photos = write_photos(scratch / "photos")[1:3]
    figures = []
    for name in PUBLISHED:
        folder = published(name)
        model = loaded(folder)
        x = prepared(photos, folder, model)
        found = graft_result(folder, {"x": x}, scratch)
        error = compare(name, found, model, x)
        in_onnx = require_close(f"{name} in ONNX", onnx_result(folder, x, scratch), found, TOLERANCE)
        again = exported(folder, scratch / "again")
        model = loaded(again)
        compare(f"{name}, exported", found, model, prepared(photos, again, model))
        shutil.rmtree(again)
        figures.append(f"{name.partition('/')[2]} {error:.1e} (ONNX {in_onnx:.1e})")
    return ", ".join(figures)


def tuned(start: list[object], scratch: Path, *flags: object) -> Path:
    """The checkpoint after a few steps on the photos."""
    data = ["--data", scratch / "photos", "--valid-fraction", 0]
    recipe = ["--steps", 3, "--batch", 4, "--lr", 0.01, "--threads", 1]
    run(GRAFT, "train", *start, *data, *recipe, *flags, "--out", scratch / "run", "--overwrite")
    return scratch / "run" / "last.ckpt"


def write_model_for_photos(name: str, folder: Path) -> None:
    write_random_model(name, folder)
    if not is_of_timm(folder):
        processor = {"image_processor_type": "ViTImageProcessor", "size": 40, "image_mean": [0.4, 0.5, 0.6]}
        (folder / "preprocessor_config.json").write_text(json.dumps(processor))


def labels_of(model: Any) -> list[str]:
    if isinstance(model, transformers.PreTrainedModel):
        return list(model.config.id2label.values())
    return list(model.pretrained_cfg["label_names"])


def predicted(checkpoint: Path, scratch: Path) -> Array:
    """Each photo's probability of its likeliest class."""
    rows = csv.DictReader(run(GRAFT, "predict", checkpoint, "--data", scratch / "photos").splitlines())
    return np.array([float(row["probability"]) for row in rows])


def check_tuned(scratch: Path) -> str:
    """With new classes and at another size, an export gives from the photos what `graft predict` does."""
    photos = write_photos(scratch / "photos")
    starts: dict[str, list[object]] = {
        "new resnet": ["--model", "resnet", "--blocks", "1,1,1,1", "--hidden", "8,8,8,8"],
        "new vit": ["--model", "vit", "--layers", 1, "--width", 12],
    }
    for name in ("timm basic", "bare resnet", "vit", "bare dinov2", "timm vit"):
        write_model_for_photos(name, scratch / name)
        starts[name] = ["--init", scratch / name]

    errors = []
    for name, start in starts.items():
        checkpoint = tuned(start, scratch, "--image-size", 64)
        folder = exported(checkpoint, scratch / f"{name}, tuned")
        model = loaded(folder)
        require(labels_of(model) == CLASSES, f"{name}: the labels are {labels_of(model)}")
        x = prepared(photos, folder, model)
        errors.append(compare(name, graft_result(checkpoint, {"x": x}, scratch), model, x))
        errors.append(compare(f"{name} in ONNX", onnx_result(checkpoint, x, scratch), model, x))
        likeliest = result_of(model, x).detach().softmax(1).amax(1).numpy()
        errors.append(
            require_close(f"{name}, predicted", predicted(checkpoint, scratch), likeliest, TOLERANCE)
        )
    return f"{len(starts)} models, {max(errors):.1e}"


def check_adapters(scratch: Path) -> str:
    """Graft reads PEFT's adapters and heads, and PEFT those that Graft trains."""
    errors = []
    for name, targets, head in [
        ("vit", ["q_proj", "v_proj", "fc2"], ["classifier"]),
        ("bare vit", ["k_proj", "o_proj", "fc1"], None),
        ("dinov2", ["q_proj", "o_proj", "fc1"], ["classifier"]),
        ("timm vit", ["qkv", "attn.proj"], ["head"]),
    ]:
        base, adapter = scratch / name, scratch / f"{name} adapter"
        x = write_random_model(name, base)
        config = peft.LoraConfig(r=2, target_modules=targets, modules_to_save=head, init_lora_weights=False)
        model = peft.get_peft_model(loaded(base), config).eval()
        model.save_pretrained(adapter)
        merged = exported(base, scratch / f"{name} merged", "--adapter", str(adapter))
        errors.append(compare(name, graft_result(merged, {"x": x}, scratch), model, x))

    write_photos(scratch / "photos")
    for name in ("vit", "dinov2", "timm vit"):
        base = scratch / f"{name} base"
        write_model_for_photos(name, base)
        checkpoint = tuned(["--init", base], scratch, "--lora", 2)
        adapter = exported(checkpoint, scratch / f"{name} tuned", "--adapter")
        with warnings.catch_warnings():
            warnings.filterwarnings("error", ".*missing adapter keys.*")
            model = peft.PeftModel.from_pretrained(with_new_head(base), adapter)
        x = np.random.default_rng(0).normal(size=(2, 3, 40, 40)).astype(np.float32)
        errors.append(compare(f"{name}, tuned", graft_result(checkpoint, {"x": x}, scratch), model, x))
    return f"{len(errors)} adapters, {max(errors):.1e}"
