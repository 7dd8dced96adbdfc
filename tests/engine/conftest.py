import pytest

from holter_streams.source import Source


@pytest.fixture(autouse=True)
def faults_are_raised(request, monkeypatch):
    """The engine contains its own faults, which would hide them from these tests."""

    def fail(source, books, error):
        raise error

    if "contained" not in request.node.name:
        monkeypatch.setattr(Source, "fail", fail)
