"""The job of `finetune.py` in transformers and PEFT, with records of like length in each batch.

Usage: python peft_job.py FOLDER TRAIN.jsonl VALID.jsonl. Prints the validation loss and its tokens as JSON.
"""

import json
import sys
from pathlib import Path
from typing import Any

import peft
import torch
import transformers
from finetune import BATCH, RANK, RATE
from programs import ROOT
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

sys.path.append(str(ROOT / "bench" / "peers"))
from torch_modes import enter, onednn_can_replace_mkl, set_up  # noqa: E402

IGNORED = -100

# A chat's ids, and the same with all but the answer and its end mark ignored.
Sample = tuple[Tensor, Tensor]


def read_samples(tokenizer: Any, path: Path) -> list[Sample]:
    samples = []
    for line in path.read_text().splitlines():
        record = json.loads(line)
        question = [{"role": "user", "content": record["question"]}]
        chat = [*question, {"role": "assistant", "content": record["answer"]}]
        prompt = tokenizer.apply_chat_template(question, tokenize=False, add_generation_prompt=True)
        whole = tokenizer.apply_chat_template(chat, tokenize=False)
        ids = torch.tensor(tokenizer(whole.removesuffix("\n")).input_ids)
        labels = ids.clone()
        labels[: len(tokenizer(prompt).input_ids)] = IGNORED
        samples.append((ids, labels))
    return samples


def batch_loss(model: Any, batch: list[Sample]) -> Tensor:
    ids = pad_sequence([ids for ids, _ in batch], batch_first=True)
    mask = pad_sequence([torch.ones_like(ids) for ids, _ in batch], batch_first=True)
    labels = pad_sequence([labels for _, labels in batch], batch_first=True, padding_value=IGNORED)
    loss: Tensor = model(input_ids=ids, attention_mask=mask, labels=labels, use_cache=False).loss
    return loss


def train(model: Any, samples: list[Sample]) -> None:
    by_length = sorted(samples, key=lambda sample: len(sample[0]))
    batches = [by_length[first : first + BATCH] for first in range(0, len(samples), BATCH)]
    adapters = [parameter for parameter in model.parameters() if parameter.requires_grad]
    optimizer = torch.optim.AdamW(adapters, RATE, weight_decay=0.01, fused=True)
    schedule = transformers.get_cosine_schedule_with_warmup(optimizer, len(batches) // 10, len(batches))
    model.train()
    for index in torch.randperm(len(batches)):
        optimizer.zero_grad()
        torch.autograd.backward(batch_loss(model, batches[index]))
        torch.nn.utils.clip_grad_norm_(adapters, 1.0, foreach=True)
        optimizer.step()
        schedule.step()


@torch.no_grad()
def validate(model: Any, samples: list[Sample]) -> dict[str, float]:
    model.eval()
    total, tokens = 0.0, 0
    for sample in samples:
        count = int((sample[1] != IGNORED).sum())
        total += count * batch_loss(model, [sample]).item()
        tokens += count
    return {"loss": total / tokens, "samples": tokens}


def main(folder: str, train_file: str, valid_file: str) -> None:
    set_up()
    enter("eager+onednn" if onednn_can_replace_mkl() else "eager")
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    base = transformers.AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32)
    model = peft.get_peft_model(base, peft.LoraConfig(r=RANK, lora_alpha=RANK, target_modules="all-linear"))
    train(model, read_samples(tokenizer, Path(train_file)))
    print(json.dumps(validate(model, read_samples(tokenizer, Path(valid_file)))))


if __name__ == "__main__":
    main(*sys.argv[1:])
