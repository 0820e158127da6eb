"""The whole jobs of ../jobs.py in transformers, PEFT and timm. Prints the figure that a job ends with.

Usage: python torch_jobs.py JOB MODE TRAIN VALID
"""

import csv
import json
import sys
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import torch
import torch.nn.functional as F
import transformers
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence
from torch_finetuning import ClippedAdamW, with_adapters
from torch_modes import autocast, enter, set_up
from workloads import JOBS, Job

IGNORED = -100  # The label of a token that is not learnt.
BATCHES_IN_A_POOL = 50  # As in transformers' `group_by_length`.
VALIDATION_BATCH = 32


@dataclass
class Sample:
    x: Any  # Token ids, or a photo.
    y: Tensor
    length: int = 0


Batch = list[Sample]


def cut(samples: list[Sample], size: int) -> list[Batch]:
    return [samples[first : first + size] for first in range(0, len(samples), size)]


def like_lengths(samples: list[Sample], size: int) -> list[Batch]:
    return cut(sorted(samples, key=lambda sample: sample.length), size)


def shuffled(items: list[Any]) -> list[Any]:
    return [items[index] for index in torch.randperm(len(items))]


def epoch(samples: list[Sample], size: int) -> list[Batch]:
    pools = cut(shuffled(samples), BATCHES_IN_A_POOL * size)
    return shuffled([batch for pool in pools for batch in like_lengths(pool, size)])


def train(model: nn.Module, loss_of: Callable[[Batch], Tensor], samples: list[Sample], job: Job) -> None:
    batches = [batch for _ in range(job.epochs) for batch in epoch(samples, job.batch)]
    optimizer = ClippedAdamW(model.train(), job.rate)
    schedule = transformers.get_cosine_schedule_with_warmup(optimizer.adamw, len(batches) // 10, len(batches))
    for batch in batches:
        with autocast(job.in_bf16):
            loss = loss_of(batch)
        optimizer.descend(loss)
        schedule.step()
    model.eval()


def classify(
    model: nn.Module, logits_of: Callable[[Batch], Tensor], parts: list[list[Sample]], job: Job
) -> float:
    """Trains on the first part, and gives the accuracy on the second."""

    def labels(batch: Batch) -> Tensor:
        return torch.stack([sample.y for sample in batch])

    training, validation = parts
    train(model, lambda batch: F.cross_entropy(logits_of(batch), labels(batch)), training, job)
    with torch.inference_mode(), autocast(job.in_bf16):
        batches = like_lengths(validation, VALIDATION_BATCH)
        right = sum(int((logits_of(batch).argmax(1) == labels(batch)).sum()) for batch in batches)
    return right / len(validation)


def token_inputs(batch: Batch) -> dict[str, Tensor]:
    ids = pad_sequence([sample.x for sample in batch], batch_first=True)
    lengths = torch.tensor([sample.length for sample in batch])
    return {"input_ids": ids, "attention_mask": (torch.arange(ids.shape[1]) < lengths[:, None]).long()}


def intents(job: Job, files: list[Path]) -> float:
    tokenizer = transformers.AutoTokenizer.from_pretrained(job.model)
    classes: dict[str, int] = {}

    def read(path: Path) -> list[Sample]:
        with path.open(newline="") as file:
            rows = list(csv.DictReader(file))
        texts = tokenizer([row["text"] for row in rows]).input_ids
        numbers = torch.tensor([classes.setdefault(row["category"], len(classes)) for row in rows])
        return [Sample(torch.tensor(ids), y, len(ids)) for ids, y in zip(texts, numbers, strict=True)]

    parts = [read(path) for path in files]
    model = transformers.AutoModelForSequenceClassification.from_pretrained(
        job.model, num_labels=len(classes)
    )
    return classify(model, lambda batch: model(**token_inputs(batch)).logits, parts, job)


def chat_sample(tokenizer: Any, record: dict[str, str]) -> Sample:
    """Only the answer and its end mark are learnt."""
    question = [{"role": "user", "content": record["question"]}]
    chat = [*question, {"role": "assistant", "content": record["answer"]}]
    prompt = tokenizer.apply_chat_template(question, tokenize=False, add_generation_prompt=True)
    whole = tokenizer.apply_chat_template(chat, tokenize=False)
    ids = torch.tensor(tokenizer(whole.removesuffix("\n")).input_ids)
    labels = ids.clone()
    labels[: len(tokenizer(prompt).input_ids)] = IGNORED
    return Sample(ids, labels, len(ids))


def maths(job: Job, files: list[Path]) -> float:
    """Gives the loss on the second file's answers."""
    tokenizer = transformers.AutoTokenizer.from_pretrained(job.model)
    training, validation = (
        [chat_sample(tokenizer, json.loads(line)) for line in path.read_text().splitlines()] for path in files
    )
    frozen_type = torch.bfloat16 if job.in_bf16 else torch.float32
    model = with_adapters(transformers.AutoModelForCausalLM.from_pretrained(job.model, dtype=frozen_type))

    def loss_of(batch: Batch) -> Tensor:
        labels = pad_sequence([sample.y for sample in batch], batch_first=True, padding_value=IGNORED)
        return model(**token_inputs(batch), labels=labels, use_cache=False).loss

    train(model, loss_of, training, job)
    counts = torch.stack([(sample.y != IGNORED).sum() for sample in validation])
    with torch.inference_mode(), autocast(job.in_bf16):
        losses = torch.stack([loss_of([sample]) for sample in validation])
    return float((losses * counts).sum() / counts.sum())


def flowers(job: Job, folders: list[Path]) -> float:
    # Not every build of PyTorch has these.
    import timm
    from torchvision.datasets import ImageFolder

    photos = [ImageFolder(folder) for folder in folders]
    model = timm.create_model(f"hf-hub:{job.model}", pretrained=True, num_classes=len(photos[0].classes))
    model.to(memory_format=torch.channels_last)
    settings = timm.data.resolve_model_data_config(model)
    centre_crop = timm.data.create_transform(**settings)
    settings |= {"interpolation": "bilinear", "scale": (0.35, 1), "color_jitter": None}
    random_crop = timm.data.create_transform(**settings, is_training=True)

    def logits_of(batch: Batch) -> Tensor:
        crop = random_crop if model.training else centre_crop
        pixels = torch.stack([crop(sample.x) for sample in batch])
        return model(pixels.contiguous(memory_format=torch.channels_last))

    # Each photo is decoded once, and kept.
    parts = [[Sample(photo, torch.tensor(y)) for photo, y in part] for part in photos]
    return classify(model, logits_of, parts, job)


def main(name: str, mode: str, *sources: str) -> None:
    set_up()
    run = {"intents": intents, "maths": maths, "flowers": flowers}[name]
    job = replace(JOBS[name], in_bf16=enter(mode).in_bf16)
    print(run(job, [Path(source) for source in sources]))


if __name__ == "__main__":
    main(*sys.argv[1:])
