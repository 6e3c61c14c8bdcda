"""Trains LoRA adapters on a model, one example at a time."""

import gc
from dataclasses import dataclass
from typing import Any

import peft
import torch
from safetensors import SafetensorError

from arc import InputError
from debate.models.chat import Misconfigured
from debate.models.local.codec import Codec
from debate.models.local.weights import Weights
from debate.training.examples import Example

RANK = 16
LEARNING_RATE = 5e-4
WARM_UP_STEPS = 10
MOST_TOKENS = 4096
# Above this many tokens × layers × hidden size (about 3 GB), activations are computed again and not kept.
MOST_ACTIVATIONS = 35_000_000


@dataclass(frozen=True)
class Encoded:
    """Holds an example as tokens."""

    example: Example
    prompt: list[int]
    answer: list[int]
    """It includes what the chat template writes around an answer, up to the token that ends a reply."""
    header_length: int = 0
    """How many of its tokens come before the answer's own text."""


def answer_loss(network: Any, encoded: Encoded) -> torch.Tensor:
    """Returns the mean loss over the answer's tokens. The prompt's tokens are never scored."""
    tokens = torch.tensor(encoded.prompt + encoded.answer, device=network.device)
    logits = network(input_ids=tokens[None, :-1], logits_to_keep=len(encoded.answer), use_cache=False).logits
    loss = torch.nn.functional.cross_entropy(logits[0].float(), tokens[len(encoded.prompt) :])
    if not loss.isfinite():
        raise damaged_model()
    return loss


def damaged_model() -> InputError:
    return InputError("the model's loss is not a finite number, so it cannot be tuned; its weights may be damaged")


class Learner:
    """Holds a model with its adapters and their optimizer."""

    def __init__(self, weights: Weights) -> None:
        try:
            if weights.adapter():
                raise ValueError("it has an adapter already; merge that into the weights before tuning")
            network = weights.network()
            self.codec = Codec(weights)
        except (OSError, ValueError, RuntimeError, SafetensorError) as error:
            raise InputError(f"{weights.source} could not be loaded: {str(error).strip()[:300]}") from None
        self.config = network.config.get_text_config()
        self.most_tokens = min(MOST_TOKENS, self.codec.window)
        torch.backends.cuda.enable_cudnn_sdp(False)  # it would make a slow plan for each example's length
        torch.manual_seed(0)
        adapters = peft.LoraConfig(r=RANK, lora_alpha=2 * RANK, target_modules="all-linear", task_type="CAUSAL_LM")
        self.network: Any = peft.get_peft_model(network, adapters)
        self.learned = {name: value for name, value in self.network.named_parameters() if value.requires_grad}
        self.optimizer = torch.optim.AdamW(self.learned.values(), weight_decay=0)

    def encode(self, example: Example) -> Encoded | None:
        """Returns an example as tokens, or None if it is too long."""
        if sum(len(message["content"]) for message in example.prompt) > 20 * self.most_tokens:
            return None
        try:
            prompt, answer, header_length = self.codec.template.lesson(example.prompt, example.answer)
        except Misconfigured as error:
            raise InputError(str(error)) from None
        return Encoded(example, prompt, answer, header_length) if len(prompt + answer) <= self.most_tokens else None

    def render(self, messages: list[dict[str, str]]) -> str:
        """Returns the text that the chat template writes for a finished conversation."""
        return self.codec.template.render(messages, awaits_reply=False)

    def learn(self, encoded: Encoded, step: int) -> float:
        """Takes one step of training on an example, and returns its loss.

        The learning rate does not depend on the total number of steps, so an extended run equals a longer one.
        """
        size = (len(encoded.prompt) + len(encoded.answer)) * self.config.num_hidden_layers * self.config.hidden_size
        if size > MOST_ACTIVATIONS:
            self.network.activation_checkpointing_enable()
        else:
            self.network.activation_checkpointing_disable()
        self.network.train()
        torch.manual_seed(step)
        loss = answer_loss(self.network, encoded)
        loss.backward()
        torch.nn.utils.clip_grad_norm_(self.learned.values(), 1.0)
        self.optimizer.param_groups[0]["lr"] = LEARNING_RATE * min(1, (step + 1) / WARM_UP_STEPS)
        self.optimizer.step()
        self.optimizer.zero_grad()
        self.network.eval()
        return loss.item()

    def release(self) -> None:
        """Frees the model's memory. After this, the learner can give its state but cannot learn."""
        self.network = None
        gc.collect()

    def state(self) -> dict[str, Any]:
        """Returns what a checkpoint needs in order to resume training."""
        return {"learned": self.learned, "optimizer": self.optimizer.state_dict()}

    def restore(self, state: dict[str, Any]) -> None:
        self.network.load_state_dict(state["learned"], strict=False)
        self.optimizer.load_state_dict(state["optimizer"])
