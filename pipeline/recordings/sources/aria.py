"""People's own Aria recordings: the output of Meta's Machine Perception Services (MPS), with or without its VRS."""

import re
from collections.abc import Collection
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Literal

from scanpath3d.pipeline.errors import UserError
from scanpath3d.pipeline.recordings.formats.header import find_header
from scanpath3d.pipeline.recordings.sources.source import NOT_ADT, Entry, OwnRecordings, children, first_file
from scanpath3d.pipeline.recordings.sources.walk import list_passed_over, name_and_person, visible_files
from scanpath3d.pipeline.section import Location
from scanpath3d.pipeline.store import Store

if TYPE_CHECKING:
    from scanpath3d.pipeline.recordings.recording import Recording

# MPS file names, best first; the older names follow the current ones.
_GAZE = [
    "personalized_eye_gaze.csv",
    "calibrated_eye_gaze.csv",
    "general_eye_gaze.csv",
    "generalized_eye_gaze.csv",
    "generalized_gaze.csv",
    "eyegaze.csv",
]
OPEN_LOOP = "open_loop_trajectory.csv"
TRAJECTORIES = ["closed_loop_trajectory.csv", OPEN_LOOP]
CLOUDS = ["semidense_points.csv.gz", "global_points.csv.gz"]
ONLINE_CALIBRATION = "online_calibration.jsonl"

_SLAM_FOLDERS = ("slam", "trajectory")
_MPS_FOLDERS = ("eye_gaze", *_SLAM_FOLDERS)
_FOLDERS_BESIDE_VRS = ("mps_{}_vrs", "{}", "{}_mps", "{}_export")
_VRS_OF_SEQUENCE = ("recording.vrs", "video.vrs", "data/data.vrs")  # beside `mps`, in Meta's data sets


def mps_gaze_file(folder: Path) -> Path | None:
    return first_file(folder / "eye_gaze" / name for name in _GAZE)


def mps_slam_file(folder: Path, *names: str) -> Path | None:
    return first_file(folder / part / name for name in names for part in _SLAM_FOLDERS)


def _is_mps(path: Path) -> bool:
    return any((path / part).is_dir() for part in _MPS_FOLDERS)


def _is_vrs(path: Path) -> bool:
    return path.suffix.lower() == ".vrs"


def _video_of_sequence(sequence: Path) -> Path | None:
    videos = [path for path in children(sequence) if _is_vrs(path)]
    only_video = videos if len(videos) == 1 else []
    return first_file([*(sequence / name for name in _VRS_OF_SEQUENCE), *only_video])


def _video_of(folder: Path) -> Path | None:
    """The VRS that an MPS folder was made from."""
    if folder.name == "mps":
        return _video_of_sequence(folder.parent) or first_file(sorted(folder.glob("*.vrs")))
    matches = (re.fullmatch(form.format("(.+)"), folder.name) for form in _FOLDERS_BESIDE_VRS)
    beside = [folder.with_name(f"{match[1]}.vrs") for match in matches if match]
    return first_file([*beside, *sorted(folder.glob("*.vrs"))])


def _folder_of(video: Path) -> Path:
    """A VRS's MPS folder, or where MPS would put it."""
    beside = [video.with_name(form.format(video.stem)) for form in _FOLDERS_BESIDE_VRS]
    of_sequence = [above / "mps" for above in video.parents[:2] if _is_mps(above / "mps")]
    folders = [*beside, *(folder for folder in of_sequence if _video_of(folder) == video)]
    return next(filter(_is_mps, folders), beside[0])


def _named_path(folder: Path) -> Path:
    """The path whose last part names the recording of an MPS folder."""
    if folder.name == "mps":
        return folder.parent
    return folder.with_name(re.sub(r"^mps_(.+)_vrs$", r"\1", folder.name))


def _refuse_gaze_alone(files: list[Path]) -> None:
    for file in files:
        if file.suffix.lower() == ".csv" and find_header(file, ["pitch_rads_cpf"]):
            raise UserError(
                f"{file} has Aria's gaze, but no head pose comes with it. A forecast in 3D needs a pose: it is the "
                f"SLAM trajectory that MPS or Gen2's export makes from the VRS, and an MP4 holds none. Keep the two "
                f"in one folder, as eye_gaze/general_eye_gaze.csv and slam/{TRAJECTORIES[0]}."
            )


class AriaSource(OwnRecordings):
    kind: Literal["aria"] = "aria"
    calibration: Location | None = None

    defaults: ClassVar[dict[str, Any]] = {"intersection": {"method": "points"}}
    selecting_keys: ClassVar[set[str]] = OwnRecordings.selecting_keys | {"calibration"}  # it is one of the files
    reader_version: ClassVar[int] = 2

    @classmethod
    def recognises(cls, path: Path) -> bool:
        return (path.is_file() and _is_vrs(path)) or _is_mps(path) or _is_mps(path / "mps")

    def _entry(self, folder: Path, video: Path | None) -> Entry:
        named = _named_path(folder)
        parts = named.relative_to(self.path).parts if self.path in named.parents else (named.name,)
        slam = [mps_slam_file(folder, *TRAJECTORIES), mps_slam_file(folder, ONLINE_CALIBRATION)]
        files = [file for file in (mps_gaze_file(folder), *slam, self.calibration) if file]
        name, person = name_and_person(self, parts)
        return Entry(name, folder, person, files, video, video, mps_slam_file(folder, *CLOUDS))

    def _entries_below(self) -> list[Entry]:
        """Each VRS and MPS folder in `path`, and each MPS folder further down that has gaze."""
        top = children(self.path)
        files = visible_files(self.path)
        deeper = sorted({file.parent.parent for file in files if file.parent.name in _MPS_FOLDERS} - set(top))
        with_gaze = [folder for folder in deeper if mps_gaze_file(folder)]
        folders = [*filter(_is_mps, top), *with_gaze] or deeper
        videos = {folder: _video_of(folder) for folder in folders}
        for video in filter(_is_vrs, top):
            if video not in videos.values() and self.path / "mps" not in videos:
                videos[_folder_of(video)] = video
        if not videos:
            _refuse_gaze_alone(files)

        unused_videos = set(filter(_is_vrs, files)) - set(videos.values())
        unused_folders = set(deeper) - videos.keys()
        list_passed_over(self.path, unused_videos | unused_folders, "since no MPS eye gaze goes with them")
        return [self._entry(folder, video) for folder, video in sorted(videos.items())]

    def find(self, store: Store) -> list[Entry]:
        if _is_mps(self.path):
            return [self._entry(self.path, _video_of(self.path))]
        if not self.path.is_file():
            return self._entries_below()
        _refuse_gaze_alone([self.path])
        return [self._entry(_folder_of(self.path), self.path)] if _is_vrs(self.path) else []

    def read(self, entry: Entry) -> "Recording":
        from scanpath3d.pipeline.recordings.formats import aria

        return aria.read(entry, self)

    def title(self, scenes: Collection[str | None]) -> str:
        return f"Your own Aria recordings. {NOT_ADT}"
