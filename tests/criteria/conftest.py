import pytest

from council import Council
from tests import rubric


@pytest.fixture
def council_with(provider, write):
    """Make the rubric's council from a file, with any other settings."""
    return lambda **overrides: Council.from_yaml(write("council.yaml", rubric.settings(provider, **overrides)))
