"""Full-length ADT sequences, made from the real 0.2 s sample and never stored."""

import hashlib
import struct
from bisect import bisect_right
from functools import cached_property
from itertools import accumulate

import numpy as np
import pandas as pd
from scipy.spatial.transform import Rotation

from scanpath3d.pipeline.recordings.formats import vrs
from scanpath3d.pipeline.recordings.simulator.vrs import index_record
from tests.adt_server import zipped

PERIOD_NS = 33_328_000
_CAPTURE_TIME_OFFSET = vrs.RECORD_HEADER.size + 60  # in the sample's RGB records
_QUATERNION = [f"q{part}_world_device" for part in "xyzw"]


def _is_frame(header):
    return header.kind == vrs.DATA and (header.stream_type, header.instance) == vrs.RGB_STREAM


class LongVideo:
    """The sample's records of every stream, repeated at their own rates. It is sliced like bytes.

    As in real files, times jitter, so that the index takes about 6 bytes a record, and the index is padded.
    """

    def __init__(self, sample, seconds, index_at_end=False):
        self.seconds = seconds
        content = (sample / "video.vrs").read_bytes()
        header = vrs.FileHeader.parse(content)
        records = []
        offset = header.first_user_offset
        while offset < len(content):
            record = vrs.RecordHeader.parse(content[offset : offset + vrs.RECORD_HEADER.size])
            records.append((record, content[offset + vrs.RECORD_HEADER.size : offset + record.size]))
            offset += record.size
        self._records = [(record, payload) for record, payload in records if record.kind != vrs.DATA]
        self._repeat([(record, payload) for record, payload in records if record.kind == vrs.DATA], seconds)

        headers = [record for record, _ in self._records]
        entries = b"".join(vrs.INDEX_ENTRY.pack(h.time_s, h.size, h.kind, h.stream_type, h.instance) for h in headers)
        streams = sorted({(record.stream_type, record.instance) for record, _ in records})
        description_bytes = header.index_offset - header.description_offset
        index = index_record(streams, entries, headers[-1].size if index_at_end else description_bytes, padding=999)
        self._first_previous_size = description_bytes if index_at_end else len(index)
        self._front = bytearray(content[: header.index_offset] + (b"" if index_at_end else index))
        self._back = index if index_at_end else b""
        self._offsets = list(accumulate((record.size for record in headers), initial=len(self._front)))
        index_offset = self._offsets[-1] if index_at_end else header.index_offset
        struct.pack_into("<qqq", self._front, 24, index_offset, header.description_offset, len(self._front))

    def _repeat(self, records, seconds):
        random = np.random.default_rng(0)
        repeated = []
        for cycle in range(round(seconds * 1e9 / (3 * PERIOD_NS))):  # the sample has three frames
            shifts_ns = 3 * PERIOD_NS * cycle + random.integers(0, 20_000, len(records))
            for (record, payload), shift_ns in zip(records, shifts_ns.tolist(), strict=True):
                time_ns = round(record.time_s * 1e9) + shift_ns
                repeated.append((record._replace(time_s=time_ns / 1e9), payload))
        self._records += sorted(repeated, key=lambda pair: pair[0].time_s)

    def _record(self, number):
        header, payload = self._records[number]
        previous_size = self._records[number - 1][0].size if number else self._first_previous_size
        record = bytearray(vrs.RECORD_HEADER.pack(*header._replace(previous_size=previous_size)) + payload)
        if _is_frame(header):
            struct.pack_into("<q", record, _CAPTURE_TIME_OFFSET, round(header.time_s * 1e9))
        return record

    def __len__(self):
        return self._offsets[-1] + len(self._back)

    def __getitem__(self, part):
        start, stop, _ = part.indices(len(self))
        pieces = [self._front[start:stop]]
        number = max(bisect_right(self._offsets, start) - 1, 0)
        while number < len(self._records) and (offset := self._offsets[number]) < stop:
            pieces.append(self._record(number)[max(start - offset, 0) : stop - offset])
            number += 1
        end = self._offsets[-1]
        pieces.append(self._back[max(start - end, 0) : max(stop - end, 0)])
        return b"".join(pieces)

    def chunks(self):
        return (self[start : start + 2**22] for start in range(0, len(self), 2**22))

    @cached_property
    def sha1(self):
        checksum = hashlib.sha1()
        for chunk in self.chunks():
            checksum.update(chunk)
        return checksum.hexdigest()


def groundtruth(sample, seconds, seed):
    """File name -> content. The sample's wearer sways, and looks somewhere else seven times a second."""
    random = np.random.default_rng(seed)
    count = round(seconds * 1e9 / PERIOD_NS) - 1
    gaze = pd.read_csv(sample / "eyegaze.csv").iloc[[1] * count].reset_index(drop=True)
    poses = pd.read_csv(sample / "aria_trajectory.csv").iloc[[1] * count].reset_index(drop=True)
    elapsed_us = np.arange(count) * PERIOD_NS // 1000
    gaze["tracking_timestamp_us"] += elapsed_us
    poses["tracking_timestamp_us"] += elapsed_us

    sway = np.sin(elapsed_us / 5e6 + seed)
    turned = Rotation.from_rotvec(np.outer(0.1 * sway, [0, 1, 0])) * Rotation.from_quat(poses[_QUATERNION].to_numpy())
    poses[_QUATERNION] = turned.as_quat()
    poses["tx_world_device"] += 0.1 * sway

    moves = np.zeros(count, int)
    moves[random.choice(count, round(7 * seconds), replace=False)] = 1
    targets = random.uniform([-0.4, -0.5, 0.6], [0.4, 0.1, 2.0], (count, 3))[np.cumsum(moves)]
    gaze[["yaw_rads_cpf", "pitch_rads_cpf", "depth_m"]] = targets + random.normal(0, 0.001, targets.shape)

    files = {file.name: file.read_bytes() for file in sample.iterdir() if file.suffix in (".csv", ".json")}
    return files | {"eyegaze.csv": gaze.to_csv(index=False), "aria_trajectory.csv": poses.to_csv(index=False)}


def offer_long_sequences(server, sample, names, video):
    """They share one `LongVideo`, and each has its own gaze."""
    for seed, name in enumerate(names):
        server.offer(name, "main_groundtruth", zipped(groundtruth(sample, video.seconds, seed)))
        server.offer(name, "main_vrs", video)
