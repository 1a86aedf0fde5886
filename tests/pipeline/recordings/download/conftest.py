import pytest

from tests.adt_server import AdtServer
from tests.helpers import NAMES, write_settings


@pytest.fixture
def server(adt):
    with AdtServer([adt / name for name in NAMES]) as running:
        yield running


@pytest.fixture
def file(server, encoder, tmp_path):
    return write_settings(
        tmp_path,
        source={"links": server.write_links(tmp_path / "links.json")},
        download={"timeout_s": 0.7, "retries": 3, "connections": 2},
        split={"val": 0.25, "test": 0.49},
        fixations={"mean_duration_s": 0.08},
        features={"encoder": encoder},
        train={"models": ["lookahead"], "epochs": 1},
    )
