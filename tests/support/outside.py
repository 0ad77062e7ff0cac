"""What some tests need from outside the repository. Without it they skip, except in CI."""

import importlib
import json
import os
from pathlib import Path

import pytest


def unavailable(reason):
    if os.environ.get("CI"):
        pytest.fail(reason, pytrace=False)
    pytest.skip(reason, allow_module_level=True)


def folder(variable, holds):
    """The folder that an environment variable names."""
    if not os.environ.get(variable):
        unavailable(f"{variable} does not name {holds}")
    return Path(os.environ[variable])


def data_folder():
    return folder("PEG_TEST_DATA", "the folder of third-party templates and test sets")


def llama_cpp_folder():
    return folder("PEG_TEST_LLAMA_CPP", "an installation of llama.cpp, with bin/ and lib/")


def module(name):
    try:
        return importlib.import_module(name)
    except ImportError:
        return unavailable(f"{name} is not installed")


def read_lines(path):
    return [json.loads(line) for line in path.read_bytes().splitlines()]
