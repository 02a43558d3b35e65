import pytest


@pytest.fixture
def without_scales(monkeypatch):
    """Make every table too wide for learned scales, so that a kernel search tunes plain kernels on grids."""
    monkeypatch.setattr("kernelcli.tuning.auto.candidates.MOST_SCALED_COLUMNS", 0)
