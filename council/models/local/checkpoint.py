"""Finds a checkpoint and checks, before anything is loaded, that it holds only data."""

import hashlib
import json
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from council.base.frozen import digest
from council.models.request import CallFailed

_DATA_FILES = (".json", ".safetensors", ".model", ".txt", ".jinja")
# Keys with which a config can make transformers fetch a kernel from the hub, or load another file as its weights.
_UNSAFE_KEYS = ("_attn_implementation", "attn_implementation", "_experts_implementation", "experts_implementation")
_BUILT_IN_KERNELS = (None, "eager", "sdpa", "grouped_mm", "batched_mm")


@dataclass(frozen=True)
class Checkpoint:
    """A model's folders. `weights` is a fingerprint, so that a fit notices an overwritten or revised model."""

    base: Path
    adapter: Path | None
    weights: str

    @property
    def sees(self) -> bool:
        """Whether it is a vision model, with the settings by which its images are prepared."""
        has_a_processor = any(self.base.glob("*processor_config.json"))
        return has_a_processor and "vision_config" in _json(self.base / "config.json")


def find_checkpoint(name: str, folder: Path) -> Checkpoint:
    """Find and vet a checkpoint. `name` is a hub id or a path from `folder`, and may hold a LoRA adapter."""
    path, weights = _fetch(name, folder)
    if not (path / "adapter_config.json").exists():
        _vet_model(path, name)
        return Checkpoint(path, None, weights)
    config = _json(path / "adapter_config.json")
    if not (path / "adapter_model.safetensors").exists():
        raise _refusal(name, "it has no adapter_model.safetensors, and other weight formats can run code")
    if config.get("peft_type") != "LORA" or config.get("megatron_config"):
        raise _refusal(name, "only plain LoRA adapters are supported")
    base_name = str(config.get("base_model_name_or_path"))
    base, base_weights = _fetch(base_name, folder)
    if (base / "adapter_config.json").exists():
        raise _refusal(name, "its base model is itself an adapter")
    _vet_model(base, base_name)
    return Checkpoint(base, path, digest([base_weights, weights]))


def _fetch(name: str, folder: Path) -> tuple[Path, str]:
    path = folder / Path(name).expanduser()
    if name.startswith((".", "/", "~")) or path.is_dir():
        if not path.is_dir():
            raise CallFailed("checkpoint", f"there is no folder {path}")
        files = sorted([*path.glob("*.safetensors"), *path.glob("*config.json")])
        return path.resolve(), digest([_hash(file, file.stat().st_mtime_ns, file.stat().st_size) for file in files])
    snapshot = _download(name)
    return snapshot, snapshot.name[:16]


@cache
def _download(name: str) -> Path:
    """A hub model's data files. They are fetched one by one, since a mirror may not serve a listing of the tree."""
    from huggingface_hub import hf_hub_download, model_info, snapshot_download
    from huggingface_hub.utils.tqdm import tqdm

    class OnlyIfSlow(tqdm):  # type: ignore[misc]
        """A progress bar that appears only after three seconds."""

        def __init__(self, *args: Any, **kwargs: Any) -> None:
            super().__init__(*args, **kwargs | {"delay": 3})

    try:
        listed = [file.rfilename for file in model_info(name).siblings]
        first, *rest = (file for file in listed if file.endswith(_DATA_FILES) and "/" not in file)
        snapshot = Path(hf_hub_download(name, first, tqdm_class=OnlyIfSlow)).parent
        for file in rest:
            hf_hub_download(name, file, revision=snapshot.name, tqdm_class=OnlyIfSlow)
        return snapshot
    except Exception as error:  # The hub client raises its HTTP library's errors as well as its own.
        with suppress(OSError, ValueError):  # Offline, an earlier download serves.
            wanted = {"allow_patterns": [f"*{suffix}" for suffix in _DATA_FILES], "ignore_patterns": ["*/*"]}
            return Path(snapshot_download(name, local_files_only=True, **wanted))
        raise CallFailed("checkpoint", f"can't download {name}: {str(error).splitlines()[0]}") from None


@cache
def _hash(file: Path, modified: int, size: int) -> str:
    with open(file, "rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def _vet_model(path: Path, name: str) -> None:
    config = _json(path / "config.json")
    index = path / "model.safetensors.index.json"
    shards = {"model.safetensors"}
    if index.exists():
        shards = {str(shard) for shard in _json(index).get("weight_map", {}).values()}
    if not all(_is_safetensors_in(path, shard) for shard in shards):
        raise _refusal(name, "its weights are not all in safetensors files, and other formats can run code")
    pending = [config]
    for section in pending:
        pending += [value for value in section.values() if isinstance(value, dict)]
        for key, value in section.items():
            names_kernel = key.removesuffix("_internal") in _UNSAFE_KEYS and value not in _BUILT_IN_KERNELS
            if names_kernel or key == "transformers_weights":
                raise _refusal(name, f"its config sets {key}, which can load code")


def _is_safetensors_in(folder: Path, shard: str) -> bool:
    return shard.endswith(".safetensors") and Path(shard).name == shard and (folder / shard).exists()


def _json(file: Path) -> dict[str, Any]:
    try:
        return dict(json.loads(file.read_bytes()))
    except (OSError, ValueError, TypeError, RecursionError):
        raise CallFailed("checkpoint", f"{file} is missing, or is not a JSON object") from None


def _refusal(name: str, reason: str) -> CallFailed:
    return CallFailed("checkpoint", f"refused to load {name}: {reason}")
