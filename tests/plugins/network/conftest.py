import pytest

from harness.certificates import Authority
from harness.network import RawServer


@pytest.fixture(scope="session")
def authority(tmp_path_factory):
    return Authority(tmp_path_factory.mktemp("authority"))


@pytest.fixture
def raw():
    """Starts TCP servers: `raw(talk)`, where `talk` takes the connection."""
    servers = []

    def start(talk, **options):
        servers.append(RawServer(talk, **options))
        return servers[-1]

    yield start
    for server in servers:
        server.close()
