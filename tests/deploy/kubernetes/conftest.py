import pytest

from tests.deploy.kubernetes.image import build


@pytest.fixture(scope="session")
def image(tmp_path_factory):
    return build(tmp_path_factory.mktemp("image"))
