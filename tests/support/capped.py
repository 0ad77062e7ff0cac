"""Runs code in a process with little time and memory, so that a missing limit fails a test and no more."""

import subprocess
import sys
from pathlib import Path

_CAPS = """
import resource
resource.setrlimit(resource.RLIMIT_AS, (1 << 30, 1 << 30))
resource.setrlimit(resource.RLIMIT_CPU, (20, 20))
"""


def run_capped(code):
    root = Path(__file__).parents[2]
    done = subprocess.run([sys.executable, "-c", _CAPS + code], capture_output=True, text=True, cwd=root)
    assert done.returncode == 0, done.stderr[-500:] or "out of CPU time"
