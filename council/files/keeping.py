"""Backups of a person's work: a file that is no longer as we wrote it is copied before it is replaced."""

import filecmp
import hashlib
import shutil
from itertools import count
from pathlib import Path

from council.base.notices import Notice, notice_of
from council.files.text import drafted, replacing


def mark_as_written(path: Path) -> None:
    """Note the checksum of a file that we have just written, in a hidden file beside it."""
    with replacing(_mark_of(path)) as file:
        file.write(_checksum(path))


def is_as_written(path: Path) -> bool:
    mark = _mark_of(path)
    return mark.is_file() and mark.read_bytes() == _checksum(path).encode()


def keep_if_changed(path: Path, advice: str = "") -> list[Notice]:
    """Copy a file that is about to be replaced, unless it is as we wrote it. `advice` may name the `{copy}`."""
    if not path.is_file() or is_as_written(path):
        return []
    return [kept_aside(path, "has been changed, or was not written by this version", advice)]


def kept_aside(path: Path, why: str, advice: str = "") -> Notice:
    copy = kept_copy(path)
    message = f"{path} {why}, so it is kept as {copy}{advice.format(copy=copy)}"
    return notice_of("kept_aside", message, copy=str(copy))


def kept_copy(path: Path) -> Path:
    """Copy graded.csv to graded.earlier.csv, or else graded.earlier2.csv and so on. An equal copy is not made again."""
    stem, dot, suffixes = path.name.partition(".")
    names = (f"{stem}.earlier{number if number > 1 else ''}{dot}{suffixes}" for number in count(1))
    copy = next(x for x in map(path.with_name, names) if not x.exists() or filecmp.cmp(path, x, shallow=False))
    if not copy.exists():
        with drafted(copy) as draft:
            shutil.copyfile(path, draft)
    return copy


def _mark_of(path: Path) -> Path:
    return path.with_name(f".{path.name}.sha256")


def _checksum(path: Path) -> str:
    with open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
