"""The hidden file beside a run's output that holds what the run has paid for."""

from contextlib import closing
from pathlib import Path

from council.models.cache import ReplyStore


def journal_path(output: Path) -> Path:
    return output.with_name(f".{output.name}.journal")


def discard_journal(path: Path) -> None:
    for suffix in ("", "-wal", "-shm"):
        Path(f"{path}{suffix}").unlink(missing_ok=True)


def settle_journal(path: Path) -> None:
    """The replies are in the traces now. What was spent is kept, since some of it bought no trace."""
    if path.exists():
        with closing(ReplyStore(path)) as journal:
            spent = journal.spent
            journal.forget_all()
        if not spent:
            discard_journal(path)
