"""The steps of `workloads.FINETUNING`, on transformers' models with random weights."""

import peft
import torch
import transformers
from torch import Tensor, nn
from torch_modes import Style, autocast
from turns import Step
from workloads import Workload

Inputs = dict[str, Tensor]

IMAGE_CLASSES = 10
IMAGE_SIDE = 224


def minilm(w: Workload) -> tuple[nn.Module, Inputs]:
    config = transformers.BertConfig(
        hidden_size=384, intermediate_size=1536, num_hidden_layers=6, num_attention_heads=12, num_labels=77
    )
    tokens = torch.randint(config.vocab_size, (w["batch"], w["context"]))
    classes = torch.randint(config.num_labels, (w["batch"],))
    return transformers.BertForSequenceClassification(config), {"input_ids": tokens, "labels": classes}


def with_adapters(model: nn.Module) -> nn.Module:
    return peft.get_peft_model(model, peft.LoraConfig(r=16, lora_alpha=16, target_modules="all-linear"))


def smollm(w: Workload) -> tuple[nn.Module, Inputs]:
    config = transformers.LlamaConfig(
        vocab_size=49152,
        hidden_size=576,
        intermediate_size=1536,
        num_hidden_layers=30,
        num_attention_heads=9,
        num_key_value_heads=3,
        max_position_embeddings=w["context"],
        tie_word_embeddings=True,
        use_cache=False,
    )
    tokens = torch.randint(config.vocab_size, (w["batch"], w["context"]))
    return with_adapters(transformers.LlamaForCausalLM(config)), {"input_ids": tokens, "labels": tokens}


def on_images(model: nn.Module, w: Workload) -> tuple[nn.Module, Inputs]:
    pixels = torch.randn(w["batch"], IMAGE_SIDE, IMAGE_SIDE, 3).permute(0, 3, 1, 2)  # Stored channels last.
    classes = torch.randint(IMAGE_CLASSES, (w["batch"],))
    return model.to(memory_format=torch.channels_last), {"pixel_values": pixels, "labels": classes}


def resnet18(w: Workload) -> tuple[nn.Module, Inputs]:
    config = transformers.ResNetConfig(
        layer_type="basic", depths=[2, 2, 2, 2], hidden_sizes=[64, 128, 256, 512], num_labels=IMAGE_CLASSES
    )
    return on_images(transformers.ResNetForImageClassification(config), w)


def vit(w: Workload) -> tuple[nn.Module, Inputs]:
    config = transformers.ViTConfig(
        hidden_size=384,
        intermediate_size=1536,
        num_hidden_layers=12,
        num_attention_heads=6,
        image_size=IMAGE_SIDE,
        num_labels=IMAGE_CLASSES,
    )
    return on_images(transformers.ViTForImageClassification(config), w)


def narrow_frozen_weights(model: nn.Module) -> None:
    """Or autocast would round them anew in each step."""
    for weight in model.parameters():
        if not weight.requires_grad:
            weight.data = weight.data.bfloat16()


class ClippedAdamW:
    """The optimizer of all fine-tuning here: fused, and with gradients clipped to a norm of 1."""

    def __init__(self, model: nn.Module, rate: float) -> None:
        self.weights = [weight for weight in model.parameters() if weight.requires_grad]
        self.adamw = torch.optim.AdamW(self.weights, rate, weight_decay=0.01, fused=True)

    def descend(self, loss: Tensor) -> None:
        torch.autograd.backward(loss)
        nn.utils.clip_grad_norm_(self.weights, 1.0, foreach=True)
        self.adamw.step()
        self.adamw.zero_grad()


def finetuning_step(w: Workload, style: Style) -> Step:
    builders = {"minilm": minilm, "smollm": smollm, "resnet18": resnet18, "vit": vit}
    model, inputs = builders[w["kind"]](w)
    if style.in_bf16:
        narrow_frozen_weights(model)
    optimizer = ClippedAdamW(model.train(), rate=1e-5)

    @torch.compile(disable=not style.compiles)
    def forward() -> Tensor:
        with autocast(style.in_bf16):
            return model(**inputs).loss

    def step() -> float:
        loss = forward()
        optimizer.descend(loss)
        return loss.item()

    return step
