import os
import shutil

import pytest


@pytest.fixture
def program():
    """Finds a program that conda-forge lacks. Only outside CI may it be missing."""

    def find(name, package):
        if not (path := shutil.which(name) or shutil.which(name, path="/usr/sbin")):
            stop = pytest.fail if os.environ.get("CI") else pytest.skip
            stop(f"{name} is not installed; on Debian, run `apt-get install {package}`")
        return path

    return find
