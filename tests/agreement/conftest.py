import pytest


@pytest.fixture(autouse=True)
def no_drawing(monkeypatch):
    """A report's charts would take most of these tests' time, and none of them looks at one."""
    monkeypatch.setattr("council.reports.page.charts_of", lambda contents: {})
    monkeypatch.setattr("council.reports.contents._MOST_SEATS_TO_SELECT", 0)
