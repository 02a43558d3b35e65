import pytest

from kernelcli.kernels import KINDS


@pytest.fixture(autouse=True)
def _forget_custom_kernels():
    """Other tests go through every known kernel."""
    before = dict(KINDS)
    yield
    KINDS.clear()
    KINDS.update(before)
