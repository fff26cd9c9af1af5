"""`experiment`: from the file to its folder."""

from collections.abc import Iterable
from contextlib import closing
from pathlib import Path
from typing import Literal, overload

from council.base.notices import Notice
from council.config.plugins import Plugins, load_plugins
from council.files.keeping import keep_if_changed, mark_as_written
from council.files.text import AnyPath, drafted
from council.models.loop import wait_for
from council.runs.estimate import Estimate
from council.studies.experiment.documents import as_latex, as_markdown
from council.studies.experiment.dry_run import estimate_experiment
from council.studies.experiment.figures import figure_files
from council.studies.experiment.folder import Folder
from council.studies.experiment.grid import Grid
from council.studies.experiment.playing import Runner
from council.studies.experiment.rerun import rerun_files
from council.studies.experiment.results import Experiment
from council.studies.experiment.scoring import score


@overload
def experiment(
    file: AnyPath,
    output: AnyPath,
    *,
    budget: float | None = None,
    retry_failed: bool = False,
    ray: bool | str = False,
    progress: bool = False,
    plugin: Plugins = None,
    dry_run: Literal[False] = False,
) -> Experiment: ...


@overload
def experiment(
    file: AnyPath,
    output: AnyPath,
    *,
    budget: float | None = None,
    retry_failed: bool = False,
    ray: bool | str = False,
    progress: bool = False,
    plugin: Plugins = None,
    dry_run: bool,
) -> Experiment | Estimate: ...


def experiment(
    file: AnyPath,
    output: AnyPath,
    *,
    budget: float | None = None,
    retry_failed: bool = False,
    ray: bool | str = False,
    progress: bool = False,
    plugin: Plugins = None,
    dry_run: bool = False,
) -> Experiment | Estimate:
    """Play and score a grid of questions, protocols, adversaries, rules and seeds. Calling it again resumes it.

    No call is paid for twice: conditions share the replies that they have in common, as do later runs.

    Args:
        file: The experiment's YAML file.
        output: The folder for its games, `results.csv`, `results.md`, `results.tex` and figures.
        budget: Dollars for the whole folder, over all its runs. Once they are spent, the cells that are complete are
            written, and the result's `missing` names the rest.
        retry_failed: Ask again where a seat or a rule's model failed, or could not be read.
        ray: True or a cluster's address, to spread the games over Ray.
        progress: Show progress on stderr.
        plugin: Python files to run first, whose rules and protocols can then be named.
        dry_run: Call no model, and return an estimate of what is still to pay.

    Raises:
        InputError: Before any call, if the file or its questions can't be used.

    >>> result = experiment("exp.yaml", "results")
    >>> result["quiz", "debate", "clean", "plurality"].calls
    4.0
    >>> experiment("exp.yaml", "results", dry_run=True).total.calls
    0
    """
    load_plugins(plugin)
    folder = Folder(Path(output))
    if dry_run:
        with closing(folder.store):
            return estimate_experiment(Path(file), folder, budget, retry_failed)
    grid = Grid(Path(file))
    grid.require_prices(budget)
    with folder.writing():
        before = folder.store.paid(), folder.store.spent
        runner = Runner(grid, folder, budget, retry_failed, ray, progress)
        wait_for(runner.run())
        complete = [x for x in grid.conditions if any(x.cell(arm.name) not in runner.missing for arm in grid.arms)]
        sets = {name: [x for x in complete if x.questions == name] for name in grid.questions}
        scored = {name: score(grid, folder, own, runner.missing) for name, own in sets.items() if own}
        notices = [*grid.notices, *runner.notices, *folder.about_unused(grid.conditions)]
        result = Experiment(
            cells=[cell for own in scored.values() for cell in own.cells],
            missing=list(runner.missing),
            stopped=runner.stopped,
            designs={name: own.design for name, own in scored.items()},
            seeds=list(grid.seeds),
            clean=[name for name, adversary in grid.adversaries.items() if adversary is None],
            paid=folder.store.paid(*before),
            paid_in_all=folder.store.paid(),
            notices=list(dict.fromkeys([*notices, *(notice for own in scored.values() for notice in own.notices)])),
        )
        texts = {"csv": result.to_csv(), "md": as_markdown(result), "tex": as_latex(result)}
        kept = _write(folder.path, ((f"results.{suffix}", text.encode()) for suffix, text in texts.items()))
        kept += _write(folder.path / "rerun", rerun_files(grid, folder))
        kept += _write(folder.path / "figures", figure_files(result))
    return Experiment(**dict(result) | {"notices": [*result.notices, *kept]})._shown_with(folder=Path(output))


def _write(folder: Path, files: Iterable[tuple[str, bytes]]) -> list[Notice]:
    """Write the files, after copying any that the user has changed."""
    notices = []
    for name, content in files:
        notices += keep_if_changed(folder / name)
        with drafted(folder / name) as draft:
            draft.write_bytes(content)
        mark_as_written(folder / name)
    return notices
