"""Finds a local model's weights, chooses where they run, and loads them."""

import hashlib
import importlib.util
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any

import torch
from pydantic import Field

from arc import InputError
from arc.files import expanded, read_json
from arc.task import digest
from debate.models.local import hub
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
            config = hub.fetch_config(source)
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
        return getattr(transformers, kind).from_pretrained(self.source, **self.pinned, **options)

    @property
    def pinned(self) -> dict[str, str]:
        """Returns the option that makes transformers load this very revision."""
        return {} if self.is_folder else {"revision": self.revision}

    def file(self, name: str) -> Path | None:
        """Returns the model's file of this name, fetched if need be, or None if it has none."""
        if self.is_folder:
            return Path(self.source, name) if Path(self.source, name).exists() else None
        return hub.fetch(self.source, self.revision, name)

    def rare_file(self, name: str) -> Path | None:
        """Returns a file that many models lack. A model that is used offline may never have been asked for it."""
        try:
            return self.file(name)
        except hub.NotFetched:
            if hub.is_listed(self.source, self.revision, name):
                raise
            return None

    def adapter(self) -> Path | None:
        """Returns the config of the adapter that lies beside the weights, or None if there is no adapter."""
        config = self.rare_file("adapter_config.json")
        if (
            config is None
            and self.is_folder
            and (weights := min(Path(self.source).glob("adapter_model.*"), default=None))
        ):
            raise FileNotFoundError(f"adapter_config.json, without which {weights.name} cannot be applied, is missing")
        return config

    def tensor_files(self) -> list[Path]:
        """Returns all the model's files in safetensors. It has none if its weights are in another format."""
        if single := self.rare_file("model.safetensors"):
            return [single]
        index = self.rare_file("model.safetensors.index.json")
        files = []
        for name in sorted(set(read_json(index)["weight_map"].values())) if index else []:
            if not (file := self.file(name)):
                raise FileNotFoundError(f"{name}, which holds a part of its weights, is missing")
            files.append(file)
        return files

    def network(self) -> Any:
        """Returns the network as transformers builds it, with the adapter that lies beside the weights, if any."""
        adapter = self.adapter()
        if adapter is None:
            return self.checked_network()
        if not importlib.util.find_spec("peft"):  # transformers would pass over the adapter
            raise ValueError('its adapter needs peft; pip install ".[tune]"')
        if self.quantize == "8bit":
            raise ValueError("--quantize 8bit takes no adapter; merge it into the weights first")
        base = self
        if not self.is_folder:  # as in transformers, an adapter on the hub belongs to the model that it names
            base = self.find(read_json(adapter)["base_model_name_or_path"], self.device, self.dtype, self.quantize)
        # Loaded together, the adapter's report would hide the model's. So transformers is first sent where none lies.
        network = base.checked_network(adapter_kwargs={"subfolder": "no-adapter"})
        report = network.load_adapter(self.source, adapter_kwargs=self.pinned, ignore_mismatched_sizes=True)
        check_loaded_whole(network, report.to_dict())
        return network

    def checked_network(self, **options: Any) -> Any:
        import transformers

        kind = "AutoModelForImageTextToText" if self.sees else "AutoModelForCausalLM"
        options["dtype"] = getattr(torch, self.dtype)
        if self.quantize == "4bit":  # eight bits come later, as the linear layers are packed
            options["device_map"] = self.device
            options["quantization_config"] = transformers.BitsAndBytesConfig(
                load_in_4bit=True, bnb_4bit_quant_type="nf4", bnb_4bit_compute_dtype=options["dtype"]
            )
        self.tensor_files()  # which names a shard that is missing
        network, report = self.load(kind, **options, output_loading_info=True, ignore_mismatched_sizes=True)
        check_loaded_whole(network, report)
        return network if self.quantize == "4bit" else network.to(self.device)


def check_loaded_whole(network: Any, report: dict[str, Any]) -> None:
    """Raises unless all weights were loaded. Transformers makes up missing ones, and says so only in its report."""
    # A further head beside the network, such as a trainer's value head, changes no reply.
    own_parts = {name for name, _ in network.named_children()}
    unused = [name for name in report["unexpected_keys"] if name.partition(".")[0] in own_parts]
    faults = {
        "are missing from its files": report["missing_keys"],
        "have other sizes than its config states": [name for name, *_ in report["mismatched_keys"]],
        "have no place in the network that its config describes": unused,
    }
    for fault, names in faults.items():
        if names:
            raise ValueError(f"weights {fault} ({len(names)} in all, such as {min(names)})")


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
