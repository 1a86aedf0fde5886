"""How often the frame check refuses real recordings, written as tables rightly and with each common mistake.

python -m benchmarks.wrong_frames CAFE_FOLDER EYENAVGS_FOLDER
"""

import sys
import tempfile
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.spatial.transform import Rotation
from tabulate import tabulate

from scanpath3d.pipeline.errors import UserError
from scanpath3d.pipeline.geometry import rotation
from scanpath3d.pipeline.recordings.formats.tables import reader
from scanpath3d.pipeline.recordings.formats.tables.layout import VECTORS
from scanpath3d.pipeline.recordings.quality import assess
from scanpath3d.pipeline.recordings.recording import DIRECTION, POSE, Recording
from scanpath3d.pipeline.recordings.selection import Selection
from scanpath3d.pipeline.recordings.sources.table import TableSource
from scanpath3d.pipeline.settings import load_settings

# Name -> the gaze that is written, the frame that the settings state, and whether the quaternion starts with w.
FORMS = {
    "right, in the world": ("world", "world", False),
    "right, in the head": ("head", "head", False),
    "the head's frame read as the world's": ("head", "world", False),
    "the world's frame read as the head's": ("world", "head", False),
    "x mirrored, in the head": ("mirrored", "head", False),
    "x mirrored, then turned into the world": ("mirrored world", "world", False),
    "w first, gaze in the world": ("world", "world", True),
    "w first, gaze in the head": ("head", "head", True),
}
_MISTAKES_EVERY = 4  # recordings
_FLIP = np.array([1, -1, -1])  # half a turn about x, which makes a camera's axes OpenXR's


def as_openxr_table(recording: Recording, gaze: str, w_first: bool = False) -> pd.DataFrame:
    """`gaze` is a key of `directions` below."""
    samples = recording.samples.dropna(subset=POSE)
    poses = samples[POSE].to_numpy(copy=True)
    half_turn = Rotation.from_euler("x", 180, degrees=True)
    upright = half_turn if recording.setup.up[1] < 0 else Rotation.identity()
    head = upright * rotation(poses) * half_turn
    in_head = rotation(poses).inv().apply(samples[DIRECTION].to_numpy(copy=True)) * _FLIP
    mirrored = in_head * [-1, 1, 1]
    directions = {
        "head": in_head,
        "world": upright.apply(samples[DIRECTION].to_numpy(copy=True)),
        "mirrored": mirrored,
        "mirrored world": head.apply(mirrored),
    }
    values = np.column_stack([upright.apply(poses[:, :3]), head.as_quat(scalar_first=w_first), directions[gaze]])
    rows = pd.DataFrame(values, columns=[*VECTORS["head"], *VECTORS["head_q"], *VECTORS["gaze_d"]])
    return rows.assign(time_s=samples["time_ns"].to_numpy())


def refusal(recording: Recording, form: str, folder: Path) -> str | None:
    gaze, frame, w_first = FORMS[form]
    file = folder / "one.parquet"
    as_openxr_table(recording, gaze, w_first).to_parquet(file)
    settings = {"path": file, "convention": "openxr", "time_unit": "ns", "direction_frame": frame}
    try:
        reader.read([file], TableSource.model_validate(settings))
    except UserError as error:
        return str(error)
    return None


def main(folders: dict[str, str]) -> None:
    refused: dict[str, Counter[str]] = {}
    with tempfile.TemporaryDirectory() as scratch:
        for kind, folder in folders.items():
            settings = load_settings(None, {"source": {"kind": kind, "path": folder}})
            for entry in Selection(settings).listed.values():
                recording = settings.source.read(entry)
                is_good = assess(recording).cause is None
                counts = refused.setdefault(f"{kind}, {'good' if is_good else 'failed tracker'}", Counter())
                counts["recordings"] += 1
                gets_mistakes = is_good and counts["recordings"] % _MISTAKES_EVERY == 0
                counts["of which with mistakes"] += gets_mistakes
                forms = [form for form in FORMS if gets_mistakes or form.startswith("right")]
                counts.update({form: int(refusal(recording, form, Path(scratch)) is not None) for form in forms})
    labels = ["recordings", "of which with mistakes", *FORMS]
    rows = [[label, *(counts.get(label) for counts in refused.values())] for label in labels]
    print(tabulate(rows, ["Refused", *refused], "github"))


if __name__ == "__main__":
    main(dict(zip(["cafe", "eyenavgs"], sys.argv[1:], strict=True)))
