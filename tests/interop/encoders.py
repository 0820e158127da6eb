"""Text encoders against transformers, sentence-transformers, PEFT and ONNX Runtime."""

import json
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import peft
import sentence_transformers
import torch
import transformers
from huggingface_hub import snapshot_download
from onnx_runtime import Session
from programs import GRAFT, GRAFT_SIDE, Array, require, require_close, run
from safetensors.numpy import load_file, save_file
from sentence_transformers.sentence_transformer import modules

TOLERANCE = 1e-3
GRADIENT_TOLERANCE = 1e-4  # Of the largest gradient.

transformers.logging.disable_progress_bar()
transformers.logging.set_verbosity_error()

TEXTS = [
    "Where is my parcel?",
    "A warm, funny and beautifully acted film, though twenty minutes too long.",
    "no",
    "Die Überweisung kam nie an. 转账没有到账 (ref. #4471-B) 🙁",
    "I was charged twice for the same coffee, and the app won't let me dispute it. " * 4,
    "How many people live in Berlin?",
]
SECOND_TEXTS = [*TEXTS[3:], *TEXTS[:3]]
LABELS = ["post", "cinema", "other", "post", "cinema", "other"]
SCORES = [120.0, 80.0, 95.0, 101.0, 140.0, 60.0]

PUBLISHED = {
    "minilm": "sentence-transformers/all-MiniLM-L6-v2",
    "bert": "google-bert/bert-base-cased",
    "sst2": "distilbert/distilbert-base-uncased-finetuned-sst-2-english",
    "reranker": "cross-encoder/ms-marco-MiniLM-L6-v2",
    "roberta": "FacebookAI/roberta-base",
    "xlm_roberta": "FacebookAI/xlm-roberta-base",
}

WIDTH = 16
BERT_SIZES = {"hidden_size": WIDTH, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 24}
SMALL_MODELS: dict[str, dict[str, Any]] = {
    "bert": BERT_SIZES | {"hidden_act": "gelu_new", "layer_norm_eps": 0.01},
    "distilbert": {"dim": WIDTH, "n_layers": 2, "n_heads": 4, "hidden_dim": 24, "activation": "relu"},
    "roberta": BERT_SIZES | {"pad_token_id": 0, "type_vocab_size": 2},
    "xlm-roberta": BERT_SIZES | {"pad_token_id": 0, "type_vocab_size": 2, "hidden_act": "silu"},
}


def write_records(scratch: Path) -> Path:
    rows = zip(TEXTS, SECOND_TEXTS, LABELS, SCORES, strict=True)
    lines = [json.dumps({"a": a, "b": b, "label": label, "score": score}) for a, b, label, score in rows]
    (scratch / "texts.jsonl").write_text("\n".join(lines))
    return scratch / "texts.jsonl"


def graft_rows(model: object, scratch: Path, pairs: bool = False) -> Array:
    columns = ["a", "b"] if pairs else ["a"]
    run(GRAFT_SIDE, "texts", model, write_records(scratch), scratch / "y.safetensors", *columns)
    return load_file(scratch / "y.safetensors")["y"].reshape(len(TEXTS), -1)


def tokenized(folder: Path, pairs: bool) -> dict[str, Any]:
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    inputs = tokenizer(
        TEXTS, SECOND_TEXTS if pairs else None, padding=True, truncation=True, return_tensors="pt"
    )
    return dict(inputs)


def is_classifier(folder: Path) -> bool:
    return "ForSequenceClassification" in (folder / "config.json").read_text()


def reference(folder: Path, pairs: bool = False) -> Array:
    """transformers' logits, or the embeddings of sentence-transformers."""
    if not is_classifier(folder):
        return sentence_transformers.SentenceTransformer(str(folder), device="cpu").encode(TEXTS)
    return logits_of(transformers.AutoModelForSequenceClassification.from_pretrained(folder), folder, pairs)


def logits_of(model: Any, folder: Path, pairs: bool) -> Array:
    with torch.no_grad():
        return model.eval()(**tokenized(folder, pairs)).logits.numpy()


def compare_exports(what: str, model: Path, wanted: Array, scratch: Path, pairs: bool = False) -> float:
    """The folder loads with all of its weights and no others. It and the ONNX file give these outputs."""
    folder = scratch / f"exported {len(list(scratch.iterdir()))}"
    run(GRAFT, "export", model, "--to", f"{folder}/")
    loader = (
        transformers.AutoModelForSequenceClassification if is_classifier(folder) else transformers.AutoModel
    )
    _, faults = loader.from_pretrained(folder, output_loading_info=True)
    require(not any(faults.values()), f"{what}: transformers reports {faults}")
    errors = [
        require_close(f"{what}, exported", reference(folder, pairs), wanted, TOLERANCE),
        require_close(f"{what}, read back", graft_rows(folder, scratch, pairs), wanted, TOLERANCE),
    ]
    if pairs and wanted.shape[1] == 1:
        ranker = sentence_transformers.CrossEncoder(str(folder), device="cpu")
        scores = ranker.predict(list(zip(TEXTS, SECOND_TEXTS, strict=True)))
        errors.append(require_close(f"{what} in CrossEncoder", scores, wanted[:, 0], TOLERANCE))

    run(GRAFT, "export", model, "--to", scratch / "model.onnx")
    names = [each.name for each in onnx.load(scratch / "model.onnx").graph.input]
    inputs = tokenized(folder, pairs)
    found = Session(scratch / "model.onnx")(**{name: inputs[name].numpy() for name in names})
    return max(*errors, require_close(f"{what} in ONNX Runtime", found, wanted, TOLERANCE))


def compare(what: str, folder: Path, scratch: Path, pairs: bool = False) -> float:
    wanted = reference(folder, pairs)
    error = require_close(what, graft_rows(folder, scratch, pairs), wanted, TOLERANCE)
    return max(error, compare_exports(what, folder, wanted, scratch, pairs))


def check_published(name: str, scratch: Path) -> str:
    files = ["*.json", "vocab.txt", "merges.txt", "*.model", "model.safetensors"]
    folder = Path(snapshot_download(name, allow_patterns=files, ignore_patterns=["onnx/*", "openvino/*"]))
    error = compare(name, folder, scratch, pairs=name.startswith("cross-encoder/"))
    return f"outputs and exports {error:.1e}"


def save_small(kind: str, loader: Any, folder: Path, **keys: Any) -> Path:
    """A random model, with a tokenizer that spells words letter by letter."""
    letters = sorted(
        {letter for text in TEXTS for letter in text.lower() if letter.isascii() and letter != " "}
    )
    tokens = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *letters, *[f"##{letter}" for letter in letters]]
    vocabulary = {token: number for number, token in enumerate(tokens)}
    names = ["input_ids", "attention_mask"] + ([] if kind == "distilbert" else ["token_type_ids"])
    tokenizer = transformers.BertTokenizer(vocab=vocabulary, model_max_length=96, model_input_names=names)
    tokenizer.save_pretrained(folder)

    torch.manual_seed(0)
    sizes = SMALL_MODELS[kind] | {"vocab_size": len(tokens), "max_position_embeddings": 100}
    model = loader.from_config(transformers.AutoConfig.for_model(kind, **sizes, **keys))
    with torch.no_grad():
        for parameter in model.parameters():
            parameter += 0.2 * torch.randn_like(parameter)
    model.save_pretrained(folder)
    return folder


def make_old_fashioned(folder: Path) -> None:
    """With TensorFlow's names for the norms, and only a vocab.txt."""
    tensors = load_file(folder / "model.safetensors")
    renamed = {
        name.replace("Norm.weight", "Norm.gamma").replace("Norm.bias", "Norm.beta"): tensor
        for name, tensor in tensors.items()
    }
    save_file(renamed, folder / "model.safetensors", {"format": "pt"})
    vocabulary = json.loads((folder / "tokenizer.json").read_text())["model"]["vocab"]
    (folder / "vocab.txt").write_text(
        "".join(f"{token}\n" for token in sorted(vocabulary, key=vocabulary.get))
    )
    (folder / "tokenizer.json").unlink()


def check_small_models(scratch: Path) -> str:
    classifier = transformers.AutoModelForSequenceClassification
    errors = []
    for kind in SMALL_MODELS:
        bare = save_small(kind, transformers.AutoModel, scratch / kind / "bare")
        masked = save_small(kind, transformers.AutoModelForMaskedLM, scratch / kind / "masked")
        if kind == "bert":
            make_old_fashioned(masked)
        errors += [compare(f"{kind}, {folder.name}", folder, scratch) for folder in (bare, masked)]
        for outputs in (1, 3):
            folder = save_small(kind, classifier, scratch / kind / f"{outputs}", num_labels=outputs)
            errors.append(compare(f"{kind} with {outputs} outputs", folder, scratch, pairs=outputs == 1))
    return f"{len(errors)} folders and their exports, {max(errors):.1e}"


def check_sentence_modules(scratch: Path) -> str:
    base = save_small("bert", transformers.AutoModel, scratch / "base")
    all_modes = ["lasttoken", "weightedmean", "mean_sqrt_len_tokens", "mean", "max", "cls"]
    narrowing = modules.Dense(8, 6, bias=False, activation_function=None)
    cases: list[tuple[Sequence[Any], dict[str, int]]] = [
        ([modules.Pooling(WIDTH, "cls"), modules.Normalize()], {}),
        ([modules.Pooling(WIDTH, all_modes)], {}),
        ([modules.Pooling(WIDTH, ["max", "mean"]), modules.Dense(2 * WIDTH, 8), narrowing], {}),
        ([modules.Pooling(WIDTH), modules.Normalize()], {"truncate_dim": 5}),
    ]
    errors = []
    for number, (steps, options) in enumerate(cases):
        folder = scratch / f"modules {number}"
        chain = [modules.Transformer(str(base), max_seq_length=20), *steps]
        sentence_transformers.SentenceTransformer(modules=chain, device="cpu", **options).save(
            str(folder), create_model_card=False
        )
        errors.append(compare(folder.name, folder, scratch))

    ranker = save_small(
        "bert", transformers.AutoModelForSequenceClassification, scratch / "ranker", num_labels=1
    )
    sentence_transformers.CrossEncoder(str(ranker), device="cpu").save(
        str(scratch / "saved"), create_model_card=False
    )
    errors.append(compare("a saved CrossEncoder", scratch / "saved", scratch, pairs=True))
    return f"{len(errors)} folders and their exports, {max(errors):.1e}"


def train(start: Path, flags: list[object], scratch: Path) -> Path:
    """On all the records as one batch."""
    data = ["--data", write_records(scratch), "--text", "a", "--valid-fraction", 0, "--batch", len(TEXTS)]
    recipe = ["--schedule", "constant", "--warmup", 0, "--clip", 0, "--weight-decay", 0, "--dropout", 0]
    run(GRAFT, "train", "--init", start, *data, *recipe, *flags, "--out", scratch / "run", "--overwrite")
    return scratch / "run" / "last.ckpt"


def check_gradients(scratch: Path) -> str:
    """A step of SGD at a rate of 1 takes PyTorch's gradient from each weight."""
    classifier = transformers.AutoModelForSequenceClassification
    names = sorted(set(LABELS))
    errors = []
    for kind in SMALL_MODELS:
        folder = save_small(kind, classifier, scratch / kind, id2label=dict(enumerate(names)))
        model = classifier.from_pretrained(folder).eval()
        labels = torch.tensor([names.index(label) for label in LABELS])
        model(**tokenized(folder, pairs=True), labels=labels).loss.backward()

        sgd = ["--optimizer", "sgd", "--momentum", 0, "--lr", 1, "--steps", 1]
        checkpoint = train(folder, ["--text", "b", "--target", "label", *sgd], scratch)
        run(GRAFT, "export", checkpoint, "--to", scratch / "stepped.safetensors")
        stepped = load_file(scratch / "stepped.safetensors")
        largest = max(parameter.grad.abs().max().item() for parameter in model.parameters())
        for name, parameter in model.named_parameters():
            found, wanted = parameter.detach().numpy() - stepped[name], parameter.grad.numpy()
            errors.append(
                require_close(f"{kind}: {name}", found / largest, wanted / largest, GRADIENT_TOLERANCE)
            )
    return f"{len(errors)} gradients, {max(errors):.1e}"


def compare_adapter(what: str, base: Path, checkpoint: Path, wanted: Array, scratch: Path) -> float:
    """PEFT and Graft both give these outputs with the checkpoint's adapters."""
    adapter, merged = scratch / f"adapter of {what}", scratch / f"merged {what}"
    run(GRAFT, "export", checkpoint, "--to", f"{adapter}/", "--adapter")
    run(GRAFT, "export", base, "--adapter", adapter, "--to", f"{merged}/")
    error = require_close(f"{what}, with its adapter", reference(merged), wanted, TOLERANCE)
    with warnings.catch_warnings():
        warnings.filterwarnings("error", ".*missing adapter keys.*")
        if is_classifier(merged):
            loader = transformers.AutoModelForSequenceClassification
            plain = loader.from_pretrained(base, num_labels=wanted.shape[1])
            found = logits_of(peft.PeftModel.from_pretrained(plain, adapter), base, pairs=False)
        else:
            embedder = sentence_transformers.SentenceTransformer(str(base), device="cpu")
            peft.PeftModel.from_pretrained(embedder[0].auto_model, adapter)  # It adapts the layers in place.
            found = embedder.encode(TEXTS)
    return max(error, require_close(f"{what} in PEFT", found, wanted, TOLERANCE))


def check_tuned(scratch: Path) -> str:
    """New heads and tuned embeddings, from masked language models, with LoRA."""
    errors = []
    for kind in ("bert", "distilbert", "roberta"):
        base = save_small(kind, transformers.AutoModelForMaskedLM, scratch / kind)
        for task in (["--target", "label"], ["--target", "score"], ["--match", "b"]):
            what = f"{kind} on {task[1]}"
            checkpoint = train(base, [*task, "--lora", 2, "--steps", 5, "--lr", 0.02], scratch)
            wanted = graft_rows(checkpoint, scratch)
            if task[1] == "score":  # The exports give scores in the data's own units.
                lines = run(GRAFT, "predict", checkpoint, "--data", scratch / "texts.jsonl").splitlines()
                wanted = np.array([[float(line.split(",")[0])] for line in lines[1:]])
            errors.append(compare_exports(what, checkpoint, wanted, scratch))
            errors.append(compare_adapter(what, base, checkpoint, wanted, scratch))

    labels = json.loads((scratch / "merged bert on label" / "config.json").read_text())["id2label"]
    require(list(labels.values()) == sorted(set(LABELS)), f"the exported labels are {labels}")
    return f"folders, adapters and ONNX files of {len(errors) // 2} runs, {max(errors):.1e}"


def check_peft_adapters(scratch: Path) -> str:
    """Graft reads the adapters and the head that PEFT saved."""
    errors = []
    for kind in SMALL_MODELS:
        base = save_small(kind, transformers.AutoModel, scratch / kind)
        plain = transformers.AutoModelForSequenceClassification.from_pretrained(base, num_labels=3)
        lora = peft.LoraConfig(task_type="SEQ_CLS", r=2, target_modules="all-linear", init_lora_weights=False)
        model = peft.get_peft_model(plain, lora)
        model.save_pretrained(scratch / f"{kind} adapter")
        merged = scratch / f"{kind} merged"
        run(GRAFT, "export", base, "--adapter", scratch / f"{kind} adapter", "--to", f"{merged}/")
        errors.append(
            require_close(kind, graft_rows(merged, scratch), logits_of(model, base, False), TOLERANCE)
        )
    return f"{len(errors)} adapters, {max(errors):.1e}"
