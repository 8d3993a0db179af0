import pytest


@pytest.fixture(scope="module")
def environments(tmp_path_factory):
    """The folder in which `run_stock` keeps its environments."""
    return tmp_path_factory.mktemp("stock")
