from scanpath3d.model.inference.one_recording import open_recording
from tests.helpers import gaze_table, write_settings


def test_a_study_s_settings_read_a_recording_whose_name_has_no_person(tmp_path):
    gaze_table(2).to_csv(tmp_path / "gaze.csv", index=False)
    settings = write_settings(tmp_path, source={"kind": "table", "path": "logs", "person": r"^(P\d+)"})
    assert len(open_recording(tmp_path / "gaze.csv", settings).recording.samples) == 60
