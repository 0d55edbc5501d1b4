import pytest

from tests.support.inbox import Me, open_shop


@pytest.fixture
async def mail(pipeline):
    return await open_shop(pipeline)


@pytest.fixture
async def me(pipeline, mail):
    return await Me.of(pipeline)
