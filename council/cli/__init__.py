"""The command line. Commands import what they need when they run, so that `--help` is quick."""

import atexit
import gc
import io
import os
import sys
from collections import Counter
from collections.abc import Callable
from itertools import chain
from typing import Annotated, Any

import typer
from typer.core import TyperCommand, TyperGroup, TyperOption

import council
from council.base.garbage import seldom_collecting
from council.cli import deliberation, grading, measuring, operating, running, serving, studying
from council.cli.added_options import Verbose, log_to_stderr, with_plugin, with_verbose


class _Command(TyperCommand):
    """A command that refuses an option given twice, where all but the last value would be dropped."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        _, _, given = self.make_parser(ctx).parse_args(list(args))
        for option, times in Counter(given).items():
            if (
                times > 1
                and isinstance(option, TyperOption)
                and not (option.multiple or option.count or option.is_flag)
            ):
                raise typer.BadParameter("it takes one value, and was given more than once", ctx, option)
        return super().parse_args(ctx, args)


#: The commands by the reader's job, each job's in the order of the work.
JOBS: dict[str, tuple[Callable[..., None], ...]] = {
    "Grade and measure": (
        deliberation.init,
        deliberation.check,
        grading.decide,
        grading.aggregate,
        grading.sample,
        measuring.measure,
        measuring.agreement,
        measuring.rank,
        studying.report,
    ),
    "Operate": (
        studying.select,
        deliberation.calibrate,
        deliberation.ask,
        serving.serve,
        serving.mcp,
        operating.status,
        operating.feedback,
        operating.dismiss,
    ),
    "Research": (
        deliberation.demo,
        running.dataset,
        running.run,
        studying.compare,
        studying.stress,
        running.experiment,
        studying.simulate,
    ),
}


class _CommandsByJob(TyperGroup):
    """Lists the commands under their jobs, each with the whole first sentence of its help."""

    def format_commands(self, ctx: Any, formatter: Any) -> None:
        width = max(map(len, self.commands))
        for job, commands in JOBS.items():
            names = [command.__name__ for command in commands]
            with formatter.section(job):
                formatter.write_dl([(x.ljust(width), self.commands[x].get_short_help_str(sys.maxsize)) for x in names])


app = typer.Typer(
    cls=_CommandsByJob,
    help="Grade rows or answer questions with several LLMs, and learn how far to trust the result.",
    epilog="`council COMMAND --help` lists a command's flags.",
    add_completion=False,
    context_settings={"terminal_width": 100},
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
_NAME_NO_RULE = (deliberation.demo, deliberation.init, running.dataset, studying.select, studying.simulate)
for command in chain.from_iterable(JOBS.values()):
    app.command(cls=_Command)(with_verbose(command if command in _NAME_NO_RULE else with_plugin(command)))


def _print_version(asked: bool) -> None:
    if asked:
        print(f"council {council.__version__}")
        raise typer.Exit


@app.callback()
def _options(
    verbose: Verbose = 0,
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version and exit.")
    ] = False,
) -> None:
    log_to_stderr(verbose)


@seldom_collecting(50_000)
def main() -> None:
    atexit.register(gc.freeze)  # Or Python would search everything for garbage once more, only to exit.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")
    try:
        app(prog_name="council")
    except Exception as error:
        if os.environ.get("COUNCIL_DEBUG"):
            raise
        from council.base.errors import CouncilError
        from council.base.flags import FlagError
        from council.base.terminal import plain

        known = isinstance(error, CouncilError | OSError)
        cause = str(error) if known else f"{type(error).__name__}: {error} (set COUNCIL_DEBUG=1 for the traceback)"
        print(f"error: {plain(cause)}", file=sys.stderr)
        sys.exit(2 if isinstance(error, FlagError) else 1)
