import os
import sys

import psycopg
import pytest
import structlog
from hypothesis import HealthCheck, settings

from tests.support import oldest, type_cache
from tests.support.servers import Servers, ask, fresh_database, fresh_vhost
from tidings.cli.collector import tune_collector
from tidings.dev import packages

# The same examples on every run, and no verdict that depends on how busy the machine is.
settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")

# The default draws a traceback with every local variable, which stalls the event loop for seconds.
structlog.configure(
    [structlog.dev.ConsoleRenderer(exception_formatter=structlog.dev.plain_traceback)],
    # Past `capsys`, so that a server's lines never mix with the output of a command under test.
    logger_factory=structlog.PrintLoggerFactory(sys.__stderr__),
)

# No test, nor any process that one starts, may ask a real machine for its role.
os.environ["AWS_EC2_METADATA_DISABLED"] = "true"

pytest_plugins = ["tests.support.pipeline", "tests.support.processes"]

SERVERS = pytest.StashKey[str]()


def pytest_addoption(parser):
    parser.addoption("--oldest-servers", action="store_true", help="use the oldest supported")


def pytest_configure(config):
    if config.getoption("oldest_servers"):
        packages.VERSIONS.update(oldest.SERVERS)
        # Servers that are already running may be of any version.
        os.environ.pop("TIDINGS_TEST_DATABASE_URL", None)
        os.environ.pop("TIDINGS_TEST_AMQP_URL", None)
    if hasattr(config, "workerinput"):
        config.stash[SERVERS] = config.workerinput["servers"]
    else:
        servers = Servers()
        config.add_cleanup(servers.close)
        config.stash[SERVERS] = servers.address


@pytest.hookimpl(optionalhook=True)
def pytest_configure_node(node):
    node.workerinput["servers"] = node.config.stash[SERVERS]


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    # Each real process spends a second or two on its imports.
    for item in items:
        if {"cluster", "command"} & set(item.fixturenames):
            item.add_marker(pytest.mark.slow)


def pytest_collection_finish():
    tune_collector()
    type_cache.install()


@pytest.fixture(scope="session")
def postgres_server(pytestconfig):
    """The URL of the run's PostgreSQL, for `fresh_database`."""
    return ask(pytestconfig.stash[SERVERS], "postgres")


@pytest.fixture(scope="session")
def rabbitmq_server(pytestconfig):
    """The AMQP and management URLs of the run's RabbitMQ, for `fresh_vhost`."""
    return ask(pytestconfig.stash[SERVERS], "rabbitmq")


@pytest.fixture
def database_url(postgres_server):
    """An empty database of this test's own."""
    with fresh_database(postgres_server) as url:
        yield url


@pytest.fixture
def amqp_url(rabbitmq_server):
    """An empty virtual host of this test's own."""
    with fresh_vhost(*rabbitmq_server) as url:
        yield url


@pytest.fixture
def unfinished_url(migrated_url):
    """A database as `tidings migrate` leaves one that the first release made."""
    with psycopg.connect(migrated_url) as connection:
        connection.execute("UPDATE tidings_schema SET version_num = '0001'")
    return migrated_url


@pytest.fixture
def second_url(migrated_url):
    """A database as `tidings migrate` leaves one that the second release served."""
    with psycopg.connect(migrated_url) as connection:
        connection.execute("UPDATE tidings_schema SET version_num = '0017'")
    return migrated_url
