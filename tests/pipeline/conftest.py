import pytest


@pytest.fixture(params=["broker", "postgres"])
def mode(request):
    return request.param
