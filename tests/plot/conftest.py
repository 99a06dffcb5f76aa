import pytest

from tests.plot.cohort import build


@pytest.fixture(scope="session")
def cohort(tmp_path_factory):
    return build(tmp_path_factory.mktemp("private-folder"))
