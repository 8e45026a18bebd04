import os
import platform
import subprocess

import pytest
from files import PROGRAMS, ROOT


@pytest.fixture
def on_driver(tmp_path):
    """Runs one of the built programs with a driver from scripts/with-driver, and an empty cache."""
    if platform.machine() != "x86_64":
        pytest.skip("these drivers are for x86-64")

    def run(driver, program, *arguments, **settings):
        command = [ROOT / "scripts/with-driver", driver, PROGRAMS / program, *arguments]
        own = {k: v for k, v in os.environ.items() if not k.startswith(("POCL_", "LD_LIBRARY"))}
        own |= {"TANDEM_CACHE_DIR": str(tmp_path / "cache"), **settings}
        return subprocess.run(command, env=own, capture_output=True, text=True, cwd=tmp_path)

    return run
