"""The Llama family and exported model folders, against transformers."""

import json
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers
from huggingface_hub import snapshot_download
from onnx_runtime import Session
from programs import GRAFT, GRAFT_SIDE, ROOT, Array, graft_outputs, require, require_close, run

TOLERANCE = 1e-3
GREEDY_TOKENS = 50
SMOLLM2 = "HuggingFaceTB/SmolLM2-135M-Instruct"

transformers.logging.disable_progress_bar()
transformers.logging.set_verbosity_error()

SIZES = {
    "vocab_size": 67,
    "hidden_size": 32,
    "intermediate_size": 40,
    "num_hidden_layers": 3,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "max_position_embeddings": 128,
}
LINEAR = {"rope_type": "linear", "factor": 4.0}
# With these, a head of width 16 has fast pairs, slow ones and blended ones.
LLAMA3 = {
    "rope_type": "llama3",
    "factor": 8.0,
    "low_freq_factor": 1.0,
    "high_freq_factor": 4.0,
    "original_max_position_embeddings": 64,
}
WINDOW = {"use_sliding_window": True, "sliding_window": 5}
ALTERNATING = ["sliding_attention", "full_attention", "sliding_attention"]

# A model type, and what its configuration has beside the sizes.
SMALL_MODELS: dict[str, tuple[str, dict[str, Any]]] = {
    "plain": ("llama", {"num_key_value_heads": 4}),
    "tied": ("llama", {"tie_word_embeddings": True, "num_key_value_heads": 1, "rms_norm_eps": 0.01}),
    "biases": ("llama", {"attention_bias": True, "mlp_bias": True, "head_dim": 6}),
    "linear": ("llama", {"rope_parameters": LINEAR | {"rope_theta": 500.0}}),
    "llama3": ("llama", {"rope_parameters": LLAMA3 | {"rope_theta": 500.0}, "head_dim": 16}),
    "mistral": ("mistral", {"sliding_window": None}),
    "mistral window": ("mistral", {"sliding_window": 5, "head_dim": 12}),
    "mistral layer types": ("mistral", {"sliding_window": 5, "head_dim": 8, "layer_types": ALTERNATING}),
    "qwen2": ("qwen2", {"tie_word_embeddings": True}),
    "qwen2 late windows": ("qwen2", WINDOW | {"max_window_layers": 1}),
    "qwen3": ("qwen3", {"head_dim": 16, "tie_word_embeddings": True}),
    "qwen3 layer types": (
        "qwen3",
        WINDOW | {"layer_types": ALTERNATING, "attention_bias": True, "head_dim": 8},
    ),
}


def loaded(folder: Path) -> Any:
    """Requires transformers to find just the tensors that it wants."""
    model, report = transformers.AutoModelForCausalLM.from_pretrained(
        folder, dtype=torch.float32, output_loading_info=True
    )
    require(not any(report.values()), f"transformers does not load all of {folder}: {report}")
    return model.eval()


def logits_of(model: Any, x: Array) -> Array:
    with torch.no_grad():
        return model(torch.from_numpy(x).long()).logits.numpy()


def graft_logits(model: Path, x: Array, scratch: Path) -> Array:
    """For windows x [n, length]."""
    np.save(scratch / "ids.npy", np.append(x.flatten(), 0).astype(np.int32))
    return graft_outputs(model, scratch / "ids.npy", scratch, x.shape[1]).reshape(*x.shape, -1)


def compare_logits(what: str, in_graft: Path, in_transformers: Any, x: Array, scratch: Path) -> float:
    return require_close(what, graft_logits(in_graft, x, scratch), logits_of(in_transformers, x), TOLERANCE)


def compare_greedy(what: str, folder: Path, model: Any, prompt: list[int]) -> None:
    """Past any end mark."""
    model.generation_config.eos_token_id = None
    ids = torch.tensor([prompt])
    answer = model.generate(
        ids, attention_mask=torch.ones_like(ids), max_new_tokens=GREEDY_TOKENS, do_sample=False
    )
    wanted = answer[0, len(prompt) :].tolist()
    found = [int(word) for word in run(GRAFT_SIDE, "greedy", folder, GREEDY_TOKENS, *prompt).split()]
    require(found == wanted, f"{what}: the greedy tokens are {found}, not {wanted}")


def exported(model: Path, folder: Path) -> Any:
    run(GRAFT, "export", model, "--to", f"{folder}/")
    require(
        transformers.AutoConfig.from_pretrained(folder).dtype == torch.float32, "the dtype is not float32"
    )
    return loaded(folder)


def random_model(model_type: str, keys: dict[str, Any]) -> Any:
    """Every weight, bias and gain is large enough to show in the logits."""
    torch.manual_seed(0)
    model = transformers.AutoModelForCausalLM.from_config(
        transformers.AutoConfig.for_model(model_type, **SIZES | keys)
    )
    with torch.no_grad():
        for name, parameter in model.named_parameters():
            parameter.normal_(1 if "norm" in name else 0, 0.25)
    return model


def random_windows() -> Array:
    return np.random.default_rng(0).integers(SIZES["vocab_size"], size=(2, 24))


def respell_as_in_version_4(config_file: Path) -> None:
    config = json.loads(config_file.read_text())
    rope = config.pop("rope_parameters")
    config["rope_theta"] = rope.pop("rope_theta")
    if rope["rope_type"] == "linear":
        rope["type"] = rope.pop("rope_type")
    config["rope_scaling"] = None if rope == {"rope_type": "default"} else rope
    config["torch_dtype"] = config.pop("dtype")
    if config.get("layer_types") != ALTERNATING:
        config.pop("layer_types", None)
    config_file.write_text(json.dumps(config))


def check_small_models(scratch: Path) -> str:
    """Each architecture and option, in both spellings of config.json, and exported again."""
    x = random_windows()
    errors = []
    for name, (model_type, keys) in SMALL_MODELS.items():
        folder = scratch / name
        random_model(model_type, keys).save_pretrained(folder)
        model = loaded(folder)
        errors.append(compare_logits(name, folder, model, x, scratch))
        compare_greedy(name, folder, model, x[0, :7].tolist())
        again = logits_of(exported(folder, scratch / f"{name} exported"), x)
        errors.append(require_close(f"{name}, exported", again, logits_of(model, x), TOLERANCE))
        respell_as_in_version_4(folder / "config.json")
        errors.append(compare_logits(f"{name}, respelt", folder, loaded(folder), x, scratch))
    return f"{len(SMALL_MODELS)} models, logits {max(errors):.1e}, {GREEDY_TOKENS} greedy tokens each"


def check_files(scratch: Path) -> str:
    """Shards in each element type, a model without its head, and ONNX."""
    x = random_windows()
    errors = []
    for dtype in (torch.float32, torch.float16, torch.bfloat16):
        folder = scratch / str(dtype)
        random_model(*SMALL_MODELS["qwen3 layer types"]).to(dtype).save_pretrained(
            folder, max_shard_size="20KB"
        )
        require(len(list(folder.glob("*.safetensors"))) > 1, "transformers wrote no shards")
        errors.append(compare_logits(str(dtype), folder, loaded(folder), x, scratch))

    run(GRAFT, "export", folder, "--to", scratch / "model.onnx")
    from_onnx = Session(scratch / "model.onnx")(x=x)
    errors.append(require_close("ONNX", from_onnx, logits_of(loaded(folder), x), TOLERANCE))

    tied = random_model(*SMALL_MODELS["tied"])
    tied.model.save_pretrained(scratch / "bare")
    errors.append(compare_logits("without a head", scratch / "bare", tied, x, scratch))
    return f"f32, f16 and bf16 shards, ONNX, no head: logits {max(errors):.1e}"


def tuned(start: Path, flags: list[str], x: Array, scratch: Path) -> Path:
    np.save(scratch / "train.npy", np.append(x.flatten(), 0).astype(np.int32))
    data = ["--data", scratch / "train.npy", "--context", x.shape[1], "--valid-fraction", 0]
    run(
        GRAFT,
        "train",
        "--init",
        start,
        *data,
        "--batch",
        1,
        "--steps",
        3,
        "--out",
        scratch / "run",
        "--overwrite",
        *flags,
    )
    return scratch / "run" / "last.ckpt"


def check_exports(scratch: Path) -> str:
    """Folders of models that were tuned, and of models that were trained on characters."""
    x = random_windows()
    start = scratch / "start"
    random_model(*SMALL_MODELS["qwen2"]).to(torch.bfloat16).save_pretrained(start)
    errors = []
    for name, flags in {"full": [], "lora": ["--lora", "4", "--lora-alpha", "8"]}.items():
        checkpoint = tuned(start, [*flags, "--lr", "0.01"], x, scratch)
        model = exported(checkpoint, scratch / name)
        change = np.abs(logits_of(model, x) - logits_of(loaded(start), x)).max()
        require(change > 100 * TOLERANCE, f"{name}: tuning changed next to nothing")
        errors.append(compare_logits(name, checkpoint, model, x, scratch))

    text = scratch / "text.txt"
    text.write_text('Naïve "cafés" ,\n\tand tea. ' * 4)
    for kind in ("gpt", "llama"):
        sizes = ["--model", kind, "--width", 16, "--layers", 1, "--context", 8, "--valid-fraction", 0]
        run(
            GRAFT,
            "train",
            "--data",
            text,
            *sizes,
            "--steps",
            3,
            "--lr",
            0.03,
            "--out",
            scratch / f"{kind} run",
        )
        checkpoint = scratch / f"{kind} run" / "last.ckpt"
        model = exported(checkpoint, scratch / kind)
        tokenizer = transformers.AutoTokenizer.from_pretrained(scratch / kind)
        ids = tokenizer(text.read_text()).input_ids
        require(tokenizer.decode(ids) == text.read_text(), f"{kind}: the tokenizer loses text")
        found = graft_outputs(checkpoint, text, scratch)[: 8 * model.config.vocab_size]
        errors.append(require_close(kind, found, logits_of(model, np.array([ids[:8]])).flatten(), TOLERANCE))
    return f"{len(errors)} folders, logits {max(errors):.1e}"


def check_smollm2(scratch: Path) -> str:
    """The published model, and its folder after three steps of LoRA."""
    folder = Path(
        snapshot_download(SMOLLM2, allow_patterns=["*config.json", "*token*.json", "model.safetensors"])
    )
    tokenizer, model = transformers.AutoTokenizer.from_pretrained(folder), loaded(folder)
    x = np.array([tokenizer((ROOT / "LICENSE").read_text()).input_ids[:128]])
    error = compare_logits("SmolLM2", folder, model, x, scratch)
    chat = [{"role": "user", "content": "Why is the sky blue?"}]
    prompt = tokenizer.apply_chat_template(chat, add_generation_prompt=True)["input_ids"]
    compare_greedy("SmolLM2", folder, model, prompt)

    checkpoint = tuned(folder, ["--lora", "8"], x.reshape(4, 32), scratch)
    after = compare_logits("exported", checkpoint, exported(checkpoint, scratch / "tuned"), x, scratch)
    again = transformers.AutoTokenizer.from_pretrained(scratch / "tuned")
    require(
        again.apply_chat_template(chat, add_generation_prompt=True)["input_ids"] == prompt,
        "the exported tokenizer differs",
    )
    return f"logits {error:.1e}, {GREEDY_TOKENS} greedy tokens, tuned and exported {after:.1e}"
