"""transformers' side of ../generate.py, which says what is timed and printed.

Usage: python torch_generation.py MODEL f32|bf16 THREADS TEXT TOKENS PROMPT_TOKENS
"""

import json
import math
import sys
import time
from typing import Any

import torch
import transformers
from torch import Tensor
from torch_modes import bf16_can_win, set_up


def greedy_ms(model: Any, prompt: Tensor, added: int) -> float:
    start = time.perf_counter()
    model.generate(prompt, attention_mask=torch.ones_like(prompt), do_sample=False, max_new_tokens=added)
    return 1e3 * (time.perf_counter() - start)


def first_ids(count: int) -> Tensor:
    return torch.arange(count)[None]


@torch.inference_mode()
def main(name: str, precision: str, threads: str, words: str, tokens: str, prompt_tokens: str) -> None:
    set_up()
    torch.set_num_threads(int(threads))
    transformers.logging.disable_progress_bar()
    tokenizer = transformers.AutoTokenizer.from_pretrained(name, local_files_only=True)
    dtype = torch.bfloat16 if precision == "bf16" else torch.float32
    model = transformers.AutoModelForCausalLM.from_pretrained(name, dtype=dtype, local_files_only=True)
    model.generation_config.eos_token_id = None
    greedy_ms(model, tokenizer(words, return_tensors="pt").input_ids, 1)
    print("first token", flush=True)

    greedy_ms(model, first_ids(1), 2)
    figures = {"step_ms": greedy_ms(model, first_ids(1), int(tokens)) / int(tokens)}
    # One token gains from narrow weights on any CPU. A prompt may take minutes.
    is_hopeless = precision == "bf16" and not bf16_can_win()
    for figure in ("first_prompt_ms", "prompt_ms"):
        figures[figure] = math.inf if is_hopeless else greedy_ms(model, first_ids(int(prompt_tokens)), 1)
    print(json.dumps(figures))


if __name__ == "__main__":
    main(*sys.argv[1:])
