"""The EyeNavGS data set, in the layouts of both sites."""

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.transform import Rotation

from scanpath3d.pipeline.errors import UserError
from scanpath3d.pipeline.geometry import angle, rotation
from scanpath3d.pipeline.recordings.recording import DIRECTION, EYE, POSE
from scanpath3d.pipeline.recordings.selection import Selection
from scanpath3d.pipeline.recordings.sources import kind_of
from scanpath3d.pipeline.settings import load_settings

TILT = Rotation.from_euler("x", 30, degrees=True)  # of the scene, which its quaternion undoes


def write_site(root, site):
    """A wearer 1.5 m tall faces -x and looks 10 degrees up, in a tilted scene of twice the real size."""
    head = TILT * Rotation.from_euler("y", 90, degrees=True)
    rows = []
    for frame in range(3):
        for eye, side in enumerate((1, -1)):
            gaze = head * Rotation.from_euler("XY", [10, -2 * side], degrees=True)
            position = TILT.apply([frame, 1.5, 0.03 * side]) * 2
            rows.append([eye, *position, *head.as_quat(), *gaze.as_quat(), 28 * frame + 9 * eye])
    names = [f"{name}{axis}" for name in ("Position", "Quaternion", "GazeQ") for axis in "XYZW"]
    names.remove("PositionW")
    table = pd.DataFrame([*rows, rows[0]], columns=["ViewIndex", *names, "timestep"])  # it ends with half a frame
    if site == "rutgers":
        table = table.rename(columns={"timestep": "Timestamp"}).iloc[:, ::-1]
    folder = root / ("dataset/room" if site == "rutgers" else "room")
    folder.mkdir(parents=True)
    table.to_csv(folder / "user7_room.csv", index=False)
    quaternion = ", ".join(map(str, TILT.inv().as_quat()))
    (root / "scene_setting.csv").write_text(f'Scene_Name,Quaternion,Scale\nroom,"{quaternion}",2\n')
    return folder / "user7_room.csv"


def listed(path):
    settings = load_settings(None, {"source": {"kind": "eyenavgs", "path": path}})
    return settings.source, Selection(settings).listed


@pytest.mark.parametrize("site", ["nthu", "rutgers"])
def test_a_scene_is_levelled_and_scaled(tmp_path, site):
    trace = write_site(tmp_path, site)
    source, entries = listed(tmp_path)
    assert entries["user7_room"].group == "user7" and kind_of(trace) == "eyenavgs"
    samples = source.read(entries["user7_room"]).samples
    assert samples["time_ns"].tolist() == [0, 28_000_000, 56_000_000]
    np.testing.assert_allclose(samples[EYE], [[0, 1.5, 0], [1, 1.5, 0], [2, 1.5, 0]], atol=1e-9)
    up_by_ten = [-np.cos(np.radians(10)), np.sin(np.radians(10)), 0]
    np.testing.assert_allclose(samples[DIRECTION], [up_by_ten] * 3, atol=1e-9)
    right, down, forward = rotation(samples[POSE].to_numpy(copy=True)[0]).as_matrix().T
    np.testing.assert_allclose([right, down, forward], [[0, 0, -1], [0, -1, 0], [-1, 0, 0]], atol=1e-9)
    assert samples["distance_m"].isna().all()


def test_the_scene_settings_are_needed(tmp_path):
    write_site(tmp_path, "nthu")
    (tmp_path / "scene_setting.csv").unlink()
    with pytest.raises(UserError, match=r"has no scene_setting\.csv"):
        listed(tmp_path)


def test_the_real_recordings_are_upright_and_hold_has_the_known_error(eyenavgs):
    source, entries = listed(eyenavgs)
    assert len(entries) == 288 and len({entry.group for entry in entries.values()}) == 24
    errors = []
    for entry in (entry for entry in entries.values() if entry.group == "user1"):
        recording = source.read(entry)
        samples = recording.samples
        right = rotation(samples[POSE].to_numpy(copy=True)).apply([1, 0, 0])
        assert np.abs(right @ recording.setup.up).mean() < 0.16  # people hold their heads level
        directions, step = samples[DIRECTION].to_numpy(), round(recording.setup.rate_hz)
        errors.append(np.degrees(angle(directions[:-step], directions[step:])).mean())
    assert np.mean(errors) == pytest.approx(26, rel=0.3)  # degrees, over one second
