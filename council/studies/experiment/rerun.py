"""What is needed to run an experiment again: its two files resolved, and a record of the versions and the questions."""

import io
import json
import platform
import shlex
from collections.abc import Callable, Iterator
from contextlib import suppress
from importlib.metadata import PackageNotFoundError, version
from typing import Any

from ruamel.yaml import YAML

from council.config.plugins import loaded_plugins
from council.config.schema import LOCAL, SeatConfig
from council.models.secrets import Redactor
from council.studies.experiment.folder import Folder
from council.studies.experiment.grid import Grid

_PACKAGES = ("bda-council", "litellm", "numpy", "scipy", "scikit-learn", "torch", "transformers")
# The experiment sets the first two itself, and doesn't use the fit.
_NOT_THE_COUNCILS = ("protocol", "adversary", "calibration")


def rerun_files(grid: Grid, folder: Folder) -> Iterator[tuple[str, bytes]]:
    """Each file's name and content. A key that was written into a seat's address or its body is taken out."""
    redactors = [Redactor(client.seat) for client in grid.conditions[0].factory.clients()]

    def redact(text: str) -> str:
        for redactor in redactors:
            text = redactor(text)
        return text

    experiment = grid.config.model_dump(mode="json", exclude_none=True) | {"council": "council.yaml"}
    experiment["protocols"] = {name: protocol.model_dump() for name, protocol in grid.protocols.items()}
    for name, settings in (("experiment", experiment), ("council", _council(grid))):
        text = io.StringIO()
        YAML().dump(_with_texts(settings, redact), text)
        yield f"{name}.yaml", text.getvalue().encode()
    yield "manifest.json", (json.dumps(_with_texts(_manifest(grid, folder), redact), indent=2) + "\n").encode()


def _council(grid: Grid) -> dict[str, Any]:
    """The council's settings, with paths that hold from any folder."""
    config = grid.council

    def seat_settings(seat: SeatConfig) -> dict[str, Any]:
        checkpoint = grid.council_source.folder / seat.model.removeprefix(LOCAL)
        model = f"{LOCAL}{checkpoint}" if seat.is_local and checkpoint.is_dir() else seat.model
        return seat.model_dump(mode="json", exclude_unset=True) | {"model": model}

    settings = {key: value for key, value in grid.council_source.settings.items() if key not in _NOT_THE_COUNCILS}
    settings |= config.model_dump(mode="json", include={"prompts", "seed"})
    settings["seats"] = list(map(seat_settings, config.seats))
    return settings | ({"judge": seat_settings(config.judge)} if config.judge else {})


def _manifest(grid: Grid, folder: Folder) -> dict[str, Any]:
    versions = {"python": platform.python_version()}
    for package in _PACKAGES:
        with suppress(PackageNotFoundError):
            versions[package] = version(package)
    fingerprints = grid.fingerprints()
    plugins = [word for file in loaded_plugins() for word in ("--plugin", str(file.path))]
    return {
        "command": shlex.join(["council", "experiment", str(grid.source.path), "-o", str(folder.path), *plugins]),
        "versions": versions,
        "prompt_version": folder.prompt_version,
        "seeds": list(grid.seeds),
        "questions": {name: {"count": len(x), "fingerprint": fingerprints[name]} for name, x in grid.questions.items()},
        "conditions": [
            {
                "questions": x.questions,
                "protocol": x.protocol,
                "adversary": x.adversary,
                "traces": [f"traces/{folder.trace_file(x, calibrating).name}" for calibrating in x.phases],
                "setup": x.factory.describe(folder.prompt_version).model_dump(mode="json"),
            }
            for x in grid.conditions
        ],
    }


def _with_texts(value: Any, change: Callable[[str], str]) -> Any:
    if isinstance(value, dict):
        return {key: _with_texts(part, change) for key, part in value.items()}
    if isinstance(value, list | tuple):
        return [_with_texts(part, change) for part in value]
    return change(value) if isinstance(value, str) else value
