"""Parts of a VRS, from a server. The references are Meta's libraries on the whole file."""

import numpy as np
import pyarrow as pa
import pytest

from scanpath3d.pipeline.errors import UserError
from scanpath3d.pipeline.recordings.download.links import Link
from scanpath3d.pipeline.recordings.download.remote_video import (
    CONNECTIONS,
    FrameFetcher,
    fetch_head,
    join_neighbours,
    read_index,
)
from scanpath3d.pipeline.recordings.download.transfer import RemoteFile
from scanpath3d.pipeline.recordings.download.videos import require_index
from scanpath3d.pipeline.recordings.formats import vrs
from scanpath3d.pipeline.recordings.formats.video import Video, small_upright
from scanpath3d.pipeline.settings import Download, load_settings
from tests.adt_server import AdtServer
from tests.helpers import NAMES
from tests.long_sequence import LongVideo


@pytest.fixture
def server():
    with AdtServer() as running:
        yield running


def offer(server, content, size=None):
    link = Link(**server.link("video", content), file_size_bytes=size or len(content))
    return RemoteFile(link, Download(timeout_s=0.7, retries=3), "main_vrs")


def head_and_index(remote, folder):
    fetch_head(remote, folder / "head")
    head = (folder / "head").read_bytes()
    return head, read_index(remote, head)


@pytest.fixture
def simulated(server, adt, tmp_path):
    """A fetcher, the index of its video, and that video on disk."""
    file = adt / NAMES[0] / "video.vrs"
    with offer(server, file.read_bytes()) as remote:
        head, index = head_and_index(remote, tmp_path)
        server.tries.clear()
        yield FrameFetcher(remote, vrs.jpeg_offsets(head), small_upright, tmp_path / "records"), index, Video(file)


@pytest.mark.parametrize("index_at_end", [False, True])
def test_real_records_give_the_library_s_times_calibration_and_pixels(server, adt_sample, tmp_path, index_at_end):
    content = LongVideo(adt_sample, 1, index_at_end)[:]
    (tmp_path / "video.vrs").write_bytes(content)
    whole = Video(tmp_path / "video.vrs")
    wanted = [1, 2, 10, 29]
    with offer(server, content) as remote:
        head, index = head_and_index(remote, tmp_path)
        fetcher = FrameFetcher(remote, vrs.jpeg_offsets(head), small_upright, tmp_path / "records")
        frames = list(fetcher.frames([index[number] for number in wanted]))
    assert [round(frame.time_s * 1e9) for frame in index] == whole.times_ns.tolist()
    assert Video(tmp_path / "head").rig().camera == whole.rig().camera
    np.testing.assert_array_equal(frames, [whole.frame(number) for number in wanted])


def test_frames_come_on_a_few_connections_through_every_fault(server, simulated):
    fetcher, index, video = simulated
    np.testing.assert_array_equal(list(fetcher.frames(index[::2])), [video.frame(n) for n in range(0, len(index), 2)])
    assert server.connections <= CONNECTIONS < server.tries["video"]

    server.tries.clear()
    server.faults = [429, "drop", 503, "stall"]
    np.testing.assert_array_equal(list(fetcher.frames(index[1:2])), [video.frame(1)])


@pytest.mark.parametrize(
    ("place", "cause"),
    [
        (lambda frame: frame.offset, "does not match the index"),
        (lambda frame: frame.offset + 40, "cannot be decoded"),
        (lambda frame: frame.end - 500, "has no end"),
    ],
)
def test_a_damaged_record_is_fetched_again_or_named_and_the_rest_resume(server, simulated, tmp_path, place, cause):
    fetcher, index, video = simulated
    wanted = [index[0], index[5]]
    server.damage["video", place(index[5])] = 4
    with pytest.raises(UserError, match=f"byte {index[5].offset:,}.*{cause}"):
        list(fetcher.frames(wanted))
    assert [file.stem for file in (tmp_path / "records").iterdir()] == [str(index[0].offset)]

    server.sent.clear()
    np.testing.assert_array_equal(list(fetcher.frames(wanted)), [video.frame(0), video.frame(5)])
    assert server.sent["video"] == 2 * index[5].size


def test_another_frame_of_the_same_size_does_not_pass_and_a_compressed_one_does():
    jpeg = b"\xff\xd8\xff" + bytes(99) + b"\xff\xd9"
    payload = pa.compress(b"\xff\xd8\xff." + jpeg, "zstd", asbytes=True)  # fields may look like the start of a JPEG
    size = vrs.RECORD_HEADER.size + len(payload)
    record = vrs.RECORD_HEADER.pack(size, 0, 214, 2, 1.5, 1, vrs.DATA, vrs.ZSTD, 4 + len(jpeg)) + payload
    assert vrs.jpeg_of(record, vrs.FrameRecord(1.5, 0, size), {2: 4}) == jpeg
    with pytest.raises(vrs.DamagedVrs, match="does not match"):
        vrs.jpeg_of(record, vrs.FrameRecord(1.6, 0, size), {2: 4})


@pytest.mark.parametrize("honours_ranges", [True, False])
def test_a_file_of_another_size_than_the_links_file_says_is_refused(server, adt, tmp_path, honours_ranges):
    server.honours_ranges = honours_ranges
    content = (adt / NAMES[0] / "video.vrs").read_bytes()
    with offer(server, content, len(content) + 1) as remote, pytest.raises(UserError, match="links file says"):
        fetch_head(remote, tmp_path / "head")


def test_a_damaged_index_or_a_web_page_is_no_head(server, adt, tmp_path):
    content = (adt / NAMES[0] / "video.vrs").read_bytes()
    server.damage["video", vrs.FileHeader.parse(content).index_offset + 50] = 1
    with offer(server, content) as remote, pytest.raises(UserError, match="its index is"):
        fetch_head(remote, tmp_path / "head")
    with offer(server, b"<html>" * 99) as remote, pytest.raises(UserError, match="not a VRS"):
        fetch_head(remote, tmp_path / "page")


def test_an_index_at_the_end_needs_ranges_or_whole_files(server, adt_sample, tmp_path):
    server.honours_ranges = False
    with offer(server, LongVideo(adt_sample, 0.3, index_at_end=True)) as remote:
        fetch_head(remote, tmp_path / "head")
        head = (tmp_path / "head").read_bytes()
        with pytest.raises(UserError, match=r"aria_dataset_downloader.*source\.path"):
            require_index(load_settings(), remote, head)
        assert require_index(load_settings(None, {"download": {"keep_video": True}}), remote, head) is None


@pytest.mark.parametrize("seed", range(5))
def test_joining_neighbours_saves_requests_and_adds_at_most_eight_percent(seed):
    numbers = np.flatnonzero(np.random.default_rng(seed).random(1000) < 0.1 + 0.2 * seed)
    entries = [vrs.FrameRecord(number / 30, 510_000 * number, 354_000) for number in numbers.tolist()]
    groups = join_neighbours(entries)
    assert [entry for group in groups for entry in group] == entries
    assert len(groups) < len(entries)
    assert sum(group[-1].end - group[0].offset for group in groups) <= 1.08 * 354_000 * len(entries)
