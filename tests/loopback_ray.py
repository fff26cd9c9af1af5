from contextlib import contextmanager

import pytest

from council.runs.cluster import without_usage_reports


@contextmanager
def ray_on_loopback():
    with pytest.MonkeyPatch.context() as patch, without_usage_reports():
        patch.setenv("RAY_USAGE_STATS_ENABLED", "0")
        # Otherwise Ray replaces a loopback address with the machine's own, where nothing listens.
        patch.setenv("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")
        patch.setattr("ray._private.ray_constants.ENABLE_RAY_CLUSTER", False)
        yield
