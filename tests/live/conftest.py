import psutil
import pytest


@pytest.fixture(scope="session", autouse=True)
def only_loopback():
    """A real CLI must have no way to a real service."""
    up = [name for name, interface in psutil.net_if_stats().items() if interface.isup]
    if up != ["lo"]:
        pytest.exit("run these tests with `make test-live`, which cuts them off the network", 1)
