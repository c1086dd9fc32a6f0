import pytest

from testbed.judges import mock_server, small_model  # noqa: F401
from testbed.simulated_pairs import panel


@pytest.fixture(scope="session")
def dev():
    """Simulated pairs and verdicts to fit on."""
    return panel(400, seed=1)


@pytest.fixture(scope="session")
def unseen():
    """More of the same, to test on."""
    return panel(3000, seed=2)
