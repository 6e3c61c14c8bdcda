"""Finds a local model's weights, chooses where they run, and loads them."""

import hashlib
import importlib.util
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Annotated, Any

import torch
from pydantic import Field

from arc import InputError
from arc.files import expanded, read_json
from arc.task import digest
from debate.models.local.kernels import has_fbgemm
from debate.models.local.provenance import TrainedOn
from debate.settings.fields import Frozen


class Sampling(Frozen):
    """Holds what --param may set for a local model."""

    top_k: Annotated[int, Field(ge=1)] | None = None
    top_p: Annotated[float, Field(gt=0, le=1)] = 1.0
    min_tokens: int = 0
    enable_thinking: bool | None = None


@dataclass(frozen=True)
class Weights:
    source: str
    revision: str
    device: str
    dtype: str
    quantize: str | None = None
    sees: bool = False
    is_folder: bool = False
    trained_on: TrainedOn = field(default_factory=TrainedOn)

    @classmethod
    def find(
        cls, source: str, device: str | None = None, dtype: str | None = None, quantize: str | None = None
    ) -> "Weights":
        if quantize == "4bit" and not all(map(importlib.util.find_spec, ("bitsandbytes", "accelerate"))):
            raise InputError('--quantize 4bit needs its extra: pip install ".[quantize]"')
        device = checked_device(device) if device else best_device()
        if quantize == "8bit":
            if device != "cpu" or not has_fbgemm() or dtype not in (None, "float32"):
                raise InputError("--quantize 8bit needs --device cpu, an x86 processor, and no --dtype but float32")
            dtype = "float32"
        folder = expanded(source)
        if is_folder := folder.is_dir():
            source, config = str(folder.resolve()), folder / "config.json"
        else:
            config = hub_config(source)
        sees = "vision_config" in read_json(config)
        revision = folder_hash(source) if is_folder else config.parent.name
        trained_on = TrainedOn.read(folder) if is_folder else TrainedOn()
        return cls(source, revision, device, dtype or best_dtype(device), quantize, sees, is_folder, trained_on)

    @property
    def identity(self) -> str:
        name = "folder" if self.is_folder else self.source  # a folder that is moved is the same model
        return " ".join(filter(None, [f"hf/{name}@{self.revision}", self.dtype, self.quantize]))

    def load(self, kind: str, **options: Any) -> Any:
        """Loads a part of the model through the class of this name in transformers, which is imported only now."""
        import transformers

        transformers.logging.set_verbosity_error()
        transformers.logging.disable_progress_bar()
        revision = {} if self.is_folder else {"revision": self.revision}
        return getattr(transformers, kind).from_pretrained(self.source, **revision, **options)

    def file(self, name: str) -> Path | None:
        """Returns the model's file of this name, fetched if need be, or None if it has none."""
        from huggingface_hub import errors, hf_hub_download

        if self.is_folder:
            return Path(self.source, name) if Path(self.source, name).exists() else None
        try:
            return Path(hf_hub_download(self.source, name, revision=self.revision))
        except errors.EntryNotFoundError:
            return None

    def network(self) -> Any:
        import transformers

        options: dict[str, Any] = {"dtype": getattr(torch, self.dtype)}
        kind = "AutoModelForImageTextToText" if self.sees else "AutoModelForCausalLM"
        if self.quantize != "4bit":  # eight bits come later, as the linear layers are packed
            return self.load(kind, **options).to(self.device)
        quantization = transformers.BitsAndBytesConfig(
            load_in_4bit=True, bnb_4bit_quant_type="nf4", bnb_4bit_compute_dtype=options["dtype"]
        )
        return self.load(kind, **options, quantization_config=quantization, device_map=self.device)


@cache
def hub_config(name: str) -> Path:
    from huggingface_hub import errors, hf_hub_download

    try:
        return Path(hf_hub_download(name, "config.json"))
    except errors.GatedRepoError:
        raise InputError(
            f"{name} is gated: accept its licence at https://huggingface.co/{name}, then run `hf auth login`"
        ) from None
    except (OSError, ValueError, errors.EntryNotFoundError):
        raise InputError(
            f"{name} is no folder and could not be fetched from huggingface.co; check the name and the connection, "
            "or run `hf auth login` if it is private"
        ) from None


def folder_hash(folder: str) -> str:
    hashes = {}
    for path in Path(folder).iterdir():
        if path.suffix in (".safetensors", ".bin", ".json", ".jinja", ".model"):
            with path.open("rb") as file:
                hashes[path.name] = hashlib.file_digest(file, "sha256").hexdigest()
    return digest(hashes)


def best_device() -> str:
    return "cuda" if torch.cuda.is_available() else "mps" if torch.backends.mps.is_available() else "cpu"


def checked_device(device: str) -> str:
    try:
        torch.zeros(1, device=device).item()
    except (RuntimeError, AssertionError, ImportError):
        raise InputError(f"--device {device} is not available here; the best one is {best_device()}") from None
    return device


def best_dtype(device: str) -> str:
    if device == "cpu":  # without these instructions bfloat16 is emulated, and far slower
        abilities = torch.cpu.get_capabilities()
        return "bfloat16" if abilities.get("avx512_bf16") or abilities.get("amx_bf16") else "float32"
    if device.startswith("cuda") and not torch.cuda.is_bf16_supported(including_emulation=False):
        return "float16"
    return "bfloat16"
