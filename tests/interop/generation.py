"""`graft generate` writes the greedy text of transformers."""

import subprocess
from pathlib import Path
from typing import Any

import torch
import transformers
from programs import GRAFT, require

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
TOKENS = 50
SYSTEM = "Answer in one sentence."
TURNS = ["What is the capital of Japan?", "Write its name in Japanese.", "Count to 40."]


def graft_text(*flags: str, typed: str = "") -> str:
    command = [str(GRAFT), "generate", f"hf://{MODEL}", "--temperature", "0", "--tokens", str(TOKENS), *flags]
    result = subprocess.run(command, input=typed, capture_output=True, text=True)
    require(result.returncode == 0, f"{' '.join(command)} failed:\n{result.stderr}")
    return result.stdout


def check_greedy_text(_scratch: Path) -> str:
    tokenizer: Any = transformers.AutoTokenizer.from_pretrained(MODEL)
    model: Any = transformers.AutoModelForCausalLM.from_pretrained(MODEL, dtype=torch.float32)
    counts = []

    def greedy(inputs: Any, penalty: float = 1.0) -> str:
        ids = model.generate(**inputs, do_sample=False, max_new_tokens=TOKENS, repetition_penalty=penalty)
        new = ids[0, inputs["input_ids"].shape[1] :]
        counts.append(len(new))
        return str(tokenizer.decode(new, skip_special_tokens=True))

    def require_same(found: str, wanted: str) -> None:
        require(found == wanted, f"Graft wrote {found!r}, and transformers {wanted!r}")

    # The second prompt has 471 tokens, so the cache grows while the text is written.
    counting = " ".join(str(number) for number in range(100, 218))
    for prompt, penalty in [("Once upon a time", 1.3), (counting, 1.0)]:
        wanted = prompt + greedy(tokenizer(prompt, return_tensors="pt"), penalty) + "\n"
        require_same(graft_text("--prompt", prompt, "--repetition-penalty", str(penalty)), wanted)

    chat = [{"role": "system", "content": SYSTEM}]
    for turn in TURNS:
        chat.append({"role": "user", "content": turn})
        inputs = tokenizer.apply_chat_template(chat, add_generation_prompt=True, return_tensors="pt")
        chat.append({"role": "assistant", "content": greedy(inputs)})
    answers = "".join(message["content"] + "\n" for message in chat if message["role"] == "assistant")
    require_same(graft_text("--chat", "--system", SYSTEM, typed="\n".join(TURNS)), answers)
    return f"2 texts and {len(TURNS)} turns of a chat, {sum(counts)} tokens"
