"""The process's limit on open files."""

import sys
from contextlib import suppress


def allow_open_files(count: int) -> None:
    """Raise the soft limit to `count`, or as near as the hard limit allows. On macOS it starts at 256."""
    if sys.platform == "win32":
        return
    import resource

    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = count if hard == resource.RLIM_INFINITY else min(count, hard)
    if soft != resource.RLIM_INFINITY and soft < wanted:
        with suppress(OSError, ValueError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))
