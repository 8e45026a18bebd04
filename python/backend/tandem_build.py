"""The build backend: scikit-build-core, and then auditwheel.

So every wheel carries the libraries that it needs, under names that clash with no other package's.
"""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from scikit_build_core import build
from scikit_build_core.build import *  # noqa: F403


def build_wheel(
    wheel_directory: str, config_settings: Any = None, metadata_directory: str | None = None
) -> str:
    with tempfile.TemporaryDirectory() as scratch:
        plain = Path(scratch, build.build_wheel(scratch, config_settings, metadata_directory))
        whole = Path(scratch, "whole")
        command = [sys.executable, "-m", "auditwheel", "repair", "--wheel-dir", whole, plain]
        subprocess.run([str(part) for part in command], check=True)
        (wheel,) = whole.iterdir()
        shutil.copy(wheel, wheel_directory)
        return wheel.name
