"""The Python clients that the manual's examples import."""

import sys
from pathlib import Path

import pytest
from driving import ROOT, assemble_package

sys.path.insert(0, str(ROOT / "tools"))

import swat_suite


@pytest.fixture(scope="session")
def python_path(tmp_path_factory: pytest.TempPathFactory) -> list[Path]:
    folder = tmp_path_factory.mktemp("package")
    assemble_package(folder)
    return [folder, swat_suite.fetch_swat()]
