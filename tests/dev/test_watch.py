import pytest

from tidings.config.folder import read_folder
from tidings.dev.watch import Watch
from tidings.model.errors import ServiceUnavailable

GOOD = "categories:\n  news: {}\n"


@pytest.fixture
def file(tmp_path):
    file = tmp_path / "tidings.yaml"
    file.write_text("categories:\n  orders: {}\n")
    return file


@pytest.fixture
def applied():
    return []


@pytest.fixture
def outages():
    return []


@pytest.fixture
def watch(file, applied, outages):
    async def apply(files):
        if outages:
            raise outages.pop()
        applied.append(files["tidings.yaml"])

    return Watch(file.parent, read_folder(file.parent), apply)


async def look(watch, times=4):
    for _ in range(times):
        await watch.look()


async def test_a_save_in_two_steps_is_applied_once_and_whole(watch, file, applied):
    await look(watch)
    file.write_text("")
    await watch.look()
    file.write_text(GOOD)
    await look(watch)

    assert applied == [GOOD]


@pytest.mark.parametrize(
    ("content", "complaint"),
    [
        (b"categories:\n  news: {priorty: bulk}\n", "tidings.yaml:2"),
        (b"# caf\xe9\n", "save it as UTF-8"),
    ],
)
async def test_a_bad_save_is_reported_once_and_its_fix_applied(
    watch, file, applied, capsys, content, complaint
):
    file.write_bytes(content)
    await look(watch)
    assert applied == []
    assert capsys.readouterr().err.count(complaint) == 1

    file.write_text(GOOD)
    await look(watch)
    assert applied == [GOOD]


async def test_a_save_during_an_outage_is_applied_after_it(watch, file, applied, outages):
    outages.append(ServiceUnavailable("the database is down"))
    file.write_text(GOOD)
    await look(watch)

    assert applied == [GOOD]
