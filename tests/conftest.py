import os
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from tests import realkube

ROOT = Path(__file__).parent.parent


def pytest_runtest_setup(item):
    if item.get_closest_marker("realkube") and not all(map(realkube.program, realkube.PROGRAMS)):
        (pytest.fail if os.environ.get("CI") and "KUBE_BIN" in os.environ else pytest.skip)(
            "needs `make kube`"
        )


@pytest.fixture(scope="session")
def instances():
    return ROOT / "instances"


@pytest.fixture(scope="session")
def public_data():
    if "PACKPLAN_DATA" not in os.environ:
        pytest.skip("needs public data in $PACKPLAN_DATA")
    return Path(os.environ["PACKPLAN_DATA"])


@pytest.fixture
def save(tmp_path):
    """Writes objects, or text, to a file and returns its path."""

    def write(content, name="input.yaml"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(content if isinstance(content, str) else yaml.safe_dump_all(content))
        return path

    return write


@pytest.fixture(scope="session")
def packplan():
    """Runs the command line as a user would."""

    def run(*arguments, **options):
        command = [sys.executable, "-m", "planner", *map(str, arguments)]
        return subprocess.run(command, capture_output=True, text=True, timeout=600, **options)

    return run
