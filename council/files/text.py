"""Opening users' text files, and replacing files without a moment in which they are half written."""

import glob
import gzip
import os
import uuid
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import TextIO

from filelock import FileLock

from council.base.errors import InputError, WriteError

AnyPath = str | os.PathLike[str]
MAX_LINE = 50_000_000
# A lock that is taken raises a kind of OSError too. Some file systems have no locks at all.
_NO_LOCK = (OSError, NotImplementedError)


@contextmanager
def opened(path: AnyPath, gzipped: bool = False) -> Iterator[TextIO]:
    try:
        with (gzip.open if gzipped else open)(path, "rt", encoding="utf-8-sig", newline="") as file:
            yield file
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text; save it as UTF-8 (in a spreadsheet, as 'CSV UTF-8')") from None
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"can't read {path}: {getattr(error, 'strerror', None) or error}") from None


def lines_of(file: TextIO, path: AnyPath) -> Iterator[str]:
    lines = iter(lambda: file.readline(MAX_LINE + 1), "")
    for number, line in enumerate(lines, start=1):
        if len(line) > MAX_LINE:
            raise InputError(f"{path}, line {number}: longer than {MAX_LINE:,} characters")
        yield line


@contextmanager
def drafted(path: Path) -> Iterator[Path]:
    """A path to write to, which takes the place of `path` once it is whole."""
    draft = path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}.part")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        _remove_abandoned_drafts(path)
        with ExitStack() as cleanup:
            lock = draft.with_suffix(".lock")
            cleanup.callback(lock.unlink, missing_ok=True)
            with suppress(*_NO_LOCK):
                cleanup.enter_context(FileLock(lock, timeout=0))
            cleanup.callback(draft.unlink, missing_ok=True)
            draft.touch()
            yield draft
            with open(draft, "r+b") as file:
                os.fsync(file.fileno())
            os.replace(draft, path)
    except OSError as error:
        raise WriteError(path, error.strerror) from None


def _remove_abandoned_drafts(path: Path) -> None:
    """Remove the drafts of `path` whose writers died. A writer holds its lock for as long as its draft exists."""
    for draft in path.parent.glob(f".{glob.escape(path.name)}.{'[0-9a-f]' * 8}.part"):
        lock = draft.with_suffix(".lock")
        with suppress(*_NO_LOCK):
            with FileLock(lock, timeout=0):
                draft.unlink(missing_ok=True)
            lock.unlink(missing_ok=True)


@contextmanager
def replacing(path: Path) -> Iterator[TextIO]:
    with drafted(path) as draft, open(draft, "w", encoding="utf-8", newline="") as file:
        yield file


def is_same_file(output: Path, source: object) -> bool:
    is_a_file = isinstance(source, str | os.PathLike) and os.path.exists(source)
    return is_a_file and output.exists() and output.samefile(source)  # type: ignore[arg-type]
