"""Sequences as long as ADT's, whose index passes 1 MiB."""

import numpy as np
import pytest
import zarr

from scanpath3d.assets.cli import main
from scanpath3d.pipeline.recordings.formats import vrs
from tests.adt_server import AdtServer
from tests.helpers import NAMES, write_settings
from tests.long_sequence import LongVideo, offer_long_sequences

SECONDS = 120


def run_to_report(server, folder, encoder):
    """Returns the frames of each sequence's fixations."""
    file = write_settings(
        folder,
        source={"links": server.write_links(folder / "links.json")},
        download={"timeout_s": 1.2},
        split={"val": 0.33, "test": 0.33},
        features={"encoder": encoder},
        train={"models": ["lookahead"], "epochs": 1},
    )
    assert main(["run", str(file)]) == 0
    assert "lookahead" in (folder / "store/report/index.html").read_text()
    assert sum(path.stat().st_size for path in (folder / "store/downloads").rglob("*")) < 20e6
    return [zarr.open_array(folder / f"store/frames/{name}.zarr/images", mode="r") for name in server.links]


@pytest.mark.slow
def test_three_sequences_go_from_links_to_report_with_ranges_and_without(adt_sample, encoder, tmp_path):
    video = LongVideo(adt_sample, SECONDS)
    assert vrs.FileHeader.parse(video[:100]).first_user_offset > 2**20
    with AdtServer() as server:
        offer_long_sequences(server, adt_sample, NAMES[:3], video)
        server.faults = [429, "drop", 503, "stall"] + [None] * 30 + [429, "drop", 503, "stall"]
        by_ranges = run_to_report(server, tmp_path / "ranges", encoder)
        shares = [sent / len(video) for name, sent in server.sent.items() if name.endswith(".vrs")]
        assert max(shares) <= 0.2
        assert [images.shape[0] / SECONDS for images in by_ranges] == pytest.approx([7] * 3, abs=0.1)

        server.tries.clear()
        server.honours_ranges = False
        from_whole_files = run_to_report(server, tmp_path / "whole", encoder)
    for first, second in zip(by_ranges, from_whole_files, strict=True):
        np.testing.assert_array_equal(first[:], second[:])
