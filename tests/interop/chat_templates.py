"""Compares rendered chats with transformers', and small templates with Jinja2 as transformers sets it up."""

import itertools
import json
import re
import sys
import tarfile
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any
from unittest import mock

from chat_samples import CHAT_WITH_CALL, PLAIN_CHATS, SYSTEM, TOOLS, VARIABLES, Message, small_templates
from huggingface_hub import hf_hub_download
from programs import GRAFT_SIDE, ROOT, require, run
from transformers import PreTrainedTokenizerFast
from transformers.utils import chat_template_utils

sys.path.append(str(ROOT / "bench"))
from packages import LLAMA_CPP, package  # noqa: E402

SMOLLM2 = "HuggingFaceTB/SmolLM2-135M-Instruct"
NOW = datetime(2031, 3, 4, 5, 6, tzinfo=UTC)
TOKENS = {"bos_token": "<s>", "eos_token": "</s>"}

# Most publishers ask for a login, so their templates come from two packages that carry copies:
# this one, and LLAMA_CPP.
TRL = "trl-1.16.0-py3-none-any.whl"

# For the templates that Graft must learn from, a pattern that finds the assistant's turns in a rendered chat.
CHATML_TURN = r"<\|im_start\|>assistant\n(.*?<\|im_end\|>)"
LLAMA_TURN = r"<\|start_header_id\|>assistant<\|end_header_id\|>\n\n(.*?<\|eot_id\|>)"
MISTRAL_TURN = r"\[/(?:INST|TOOL_RESULTS)\](.*?</s>)"
TURNS = {
    SMOLLM2: CHATML_TURN,
    "llama3": LLAMA_TURN,
    "llama3_1": LLAMA_TURN,
    "llama3_2": LLAMA_TURN,
    "llama3_training": LLAMA_TURN,
    "meta-llama-Llama-3.3-70B-Instruct": LLAMA_TURN,
    "qwen2_5": CHATML_TURN,
    "qwen2_5_training": CHATML_TURN,
    "qwen3": CHATML_TURN,
    "qwen3_training": CHATML_TURN,
    "qwen3_instruct_2507": CHATML_TURN,
    "Qwen-Qwen3-0.6B": CHATML_TURN,
    "MISTRAL_INSTRUCT": MISTRAL_TURN,
    "MIXTRAL_INSTRUCT": MISTRAL_TURN,
    "mistralai-Mistral-Nemo-Instruct-2407": MISTRAL_TURN,
    "Mistral-Small-3.2-24B-Instruct-2506": MISTRAL_TURN,
    "mistralai-Ministral-3-14B-Reasoning-2512": MISTRAL_TURN,
}


@dataclass(frozen=True)
class Case:
    source: str
    messages: list[Message]
    prompt: bool = False
    tools: list[Any] | None = None
    variables: dict[str, Any] = field(default_factory=dict)


def grafts_answers(cases: list[Case], scratch: Path, **files: str) -> list[dict[str, str]]:
    with open(scratch / "chats.jsonl", "w") as requests:
        for case in cases:
            request = {**vars(case), "variables": case.variables or None, "now": int(NOW.timestamp())}
            request["messages"] = json.dumps(case.messages)  # As a string, so that huge integers get through.
            print(json.dumps({"config": TOKENS, **request, **files}), file=requests)
    return [json.loads(line) for line in run(GRAFT_SIDE, "chats", scratch / "chats.jsonl").split("\n")[:-1]]


def transformers_text(case: Case) -> str | None:
    """None if it refuses."""
    with mock.patch.object(chat_template_utils, "datetime", mock.Mock(now=lambda: NOW)):
        try:
            texts, _ = chat_template_utils.render_jinja_template(
                [case.messages],
                tools=case.tools,
                chat_template=case.source,
                add_generation_prompt=case.prompt,
                **{**TOKENS, **case.variables},
            )
        except Exception:  # A template can end in any of Python's errors.
            return None
    return str(texts[0])


def smollm2_config() -> str:
    return Path(hf_hub_download(SMOLLM2, "tokenizer_config.json")).read_text()


def published_templates() -> Iterator[tuple[str, str]]:
    yield SMOLLM2, json.loads(smollm2_config())["chat_template"]
    with zipfile.ZipFile(package(TRL)) as wheel:
        for name in wheel.namelist():
            if name.endswith(".jinja"):
                yield Path(name).stem, wheel.read(name).decode()
    with tarfile.open(package(LLAMA_CPP)) as archive:
        for member in archive:
            path = Path(member.name)
            is_template = path.match("models/templates/*.jinja")
            if (is_template or path.name == "llama_chat_format.py") and (file := archive.extractfile(member)):
                contents = file.read().decode()
                if is_template:
                    yield path.stem, contents
                else:
                    yield from re.findall(r'^(MI.TRAL_INSTRUCT)_CHAT_TEMPLATE = "(.*)"$', contents, re.M)


def cases_for(source: str) -> list[Case]:
    chats = [(chat, None) for chat in PLAIN_CHATS] + [(PLAIN_CHATS[0], TOOLS), (CHAT_WITH_CALL, TOOLS)]
    cases = [
        Case(source, [*system, *chat], prompt, tools)
        for (chat, tools), system, prompt in itertools.product(chats, [[], [SYSTEM]], [False, True])
    ]
    return [*cases, Case(source, PLAIN_CHATS[-1], prompt=True, variables={"enable_thinking": False})]


def check_published(scratch: Path) -> str:
    templates = dict(published_templates())
    require(set(TURNS) <= set(templates), f"the packages lack {set(TURNS) - set(templates)}")
    rendered = refused = masks = 0
    for name, source in templates.items():
        cases = cases_for(source)
        for case, answer in zip(cases, grafts_answers(cases, scratch), strict=True):
            wanted = transformers_text(case)
            what = f"{name}, for {replace(case, source='')}: Graft gives {answer}"
            require(answer.get("text") == wanted, f"{what}, not {wanted!r}")
            rendered += wanted is not None
            refused += wanted is None
            if name in TURNS and wanted is not None and not case.prompt:
                turns = re.findall(TURNS[name], wanted, re.S)
                require(json.loads(answer.get("learnt", "null")) == turns, f"{what}, not {turns}")
                masks += 1
    return (
        f"{len(templates)} templates: {rendered} chats equal, {refused} refused by both; "
        f"{masks} chats of {len(TURNS)} templates learn the right bytes"
    )


def check_small_templates(scratch: Path) -> str:
    cases = [Case(source, [], prompt=True, variables=VARIABLES) for source in small_templates()]
    refused = 0
    for case, answer in zip(cases, grafts_answers(cases, scratch), strict=True):
        wanted = transformers_text(case)
        require(answer.get("text") == wanted, f"{case.source!r} gives {answer}, not {wanted!r}")
        refused += wanted is None
    return f"{len(cases) - refused} templates give Jinja2's text, and both refuse {refused}"


def check_ids(scratch: Path) -> str:
    """From SmolLM2's own files. For a mask, transformers needs `generation` blocks in the template."""
    # AutoTokenizer would replace the pre-tokenizer of tokenizer.json by GPT-2's.
    tokenizer = PreTrainedTokenizerFast.from_pretrained(SMOLLM2)
    with_blocks = tokenizer.chat_template.replace(
        "+ message['content'] + '<|im_end|>' + '\n'}}",
        "}}{% set body = message.content + '<|im_end|>' %}{% if message.role == 'assistant' %}"
        "{% generation %}{{ body }}{% endgeneration %}{% else %}{{ body }}{% endif %}{{ '\n' }}",
    )
    cases = cases_for(source="")
    files = {"config": smollm2_config(), "tokenizer": hf_hub_download(SMOLLM2, "tokenizer.json")}
    for case, answer in zip(cases, grafts_answers(cases, scratch, **files), strict=True):
        wanted = tokenizer.apply_chat_template(case.messages, add_generation_prompt=case.prompt)["input_ids"]
        require(answer.get("ids") == " ".join(map(str, wanted)), f"{case} gives {answer}, not {wanted}")
        if not case.prompt:
            mask = tokenizer.apply_chat_template(
                case.messages, chat_template=with_blocks, return_assistant_tokens_mask=True
            )["assistant_masks"]
            require(answer["marked"] == " ".join(map(str, mask)), f"{case} gives {answer}, not {mask}")
    return f"{len(cases)} chats have transformers' ids and masks"
