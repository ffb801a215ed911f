import pytest
from disks import mounted


@pytest.fixture
def small_disk(tmp_path):
    with mounted(tmp_path, "512k") as disk:
        yield disk


@pytest.fixture
def disk(tmp_path):
    with mounted(tmp_path, "1g") as disk:
        yield disk
