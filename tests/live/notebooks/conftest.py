import os

import pytest
import saspy
from driving import BINARY, ROOT

CONFIGURATION = ROOT / "examples/sascfg_personal.py"


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    """A folder that holds the documented configuration, with the binary first on PATH."""
    folder = tmp_path_factory.mktemp("notebook")
    (folder / "caslet").symlink_to(BINARY)
    (folder / CONFIGURATION.name).write_text(CONFIGURATION.read_text())
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PATH", str(folder), prepend=os.pathsep)
        patch.chdir(folder)
        yield folder


@pytest.fixture(scope="module")
def session(installed):
    session = saspy.SASsession(cfgfile=str(CONFIGURATION))
    yield session
    session.endsas()
