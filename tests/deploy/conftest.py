import pytest
from hosts import Hosts


@pytest.fixture(scope="module")
def hosts(tmp_path_factory):
    with Hosts(tmp_path_factory.mktemp("hosts")) as hosts:
        yield hosts


@pytest.fixture(scope="session")
def numba_cache(pytestconfig):
    """Stands behind every process's NUMBA_CACHE_DIR, so that kernels compile once."""
    return pytestconfig.cache.mkdir("numba")
