"""Find a source's sequences and their files, without opening them."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path

from pipeline.errors import UserError
from pipeline.links import sequence_links
from pipeline.settings import AdtSource, AriaSource, CafeSource, Settings, SimulatedSource, TableSource
from pipeline.store import Store, signature

ADT_FILES = ["eyegaze.csv", "aria_trajectory.csv", "metadata.json"]
ADT_FILES += ["instances.json", "scene_objects.csv", "3d_bounding_box.csv"]
MODEL_FILE = "3d-asset.glb"
TABLE_SUFFIXES = (".csv", ".tsv", ".parquet")

# MPS file names, best first; the older names follow the current ones.
_GAZE = ["personalized_eye_gaze", "calibrated_eye_gaze", "general_eye_gaze", "generalized_eye_gaze"]
_GAZE += ["generalized_gaze", "eyegaze"]
_CLOUDS = ["semidense_points.csv.gz", "global_points.csv.gz"]


@dataclass(frozen=True)
class Entry:
    """One sequence of a source."""

    name: str
    path: Path  # its folder, or its table
    group: str  # the person or event: a group stays in one split, and is resampled whole for intervals
    files: list[Path] = field(default_factory=list)  # the user's files that it is read from
    video: Path | None = None
    calibration: Path | None = None  # a VRS, or the start of one
    cloud: Path | None = None
    downloads: dict[str, tuple[str, int]] | None = None  # group -> (SHA-1, bytes), if it comes from a links file

    @property
    def has_objects(self) -> bool:
        return all((self.path / name).is_file() for name in ADT_FILES[3:])

    def identity(self) -> object:
        """What stands for the sequence's content in a fingerprint."""
        return signature([*self.files, self.video]) if self.downloads is None else self.downloads

    def download(self, group: str) -> tuple[str, int]:
        """(SHA-1, bytes). A group that the links file lacks is empty here, and fails when it is fetched."""
        return (self.downloads or {}).get(group, ("", 0))


def matches(name: str, patterns: Iterable[str]) -> bool:
    return any(name == pattern or fnmatchcase(name, pattern) for pattern in patterns)


def _first(paths: Iterable[Path]) -> Path | None:
    return next((path for path in paths if path.is_file()), None)


def mps_gaze_file(folder: Path) -> Path | None:
    return _first(folder / "eye_gaze" / f"{name}.csv" for name in _GAZE)


def mps_slam_file(folder: Path, *names: str) -> Path | None:
    return _first(folder / part / name for part in ("slam", "trajectory") for name in names)


def _event(name: str) -> str:
    """Two wearers of one ADT event, and a clip and its parent, share their name up to the sequence number."""
    match = re.match(r".*_seq\d+", name)
    return match[0] if match else name


def _person(name: str, pattern: re.Pattern[str] | None) -> str:
    if pattern is None:
        return name
    if match := pattern.search(name):
        return match[min(pattern.groups, 1)]
    raise UserError(f"source.person ({pattern.pattern}) finds no person in the name {name}. Mend the pattern.")


def adt_entry(folder: Path) -> Entry:
    """As Meta's downloader leaves a sequence, or as a store's `downloads/` has it, whose video may be dropped."""
    video, cloud = folder / "video.vrs", mps_slam_file(folder / "mps", *_CLOUDS)
    if (path := folder / "groundtruth").is_dir():
        videos = _first([video]), _first([video, folder / "calibration.head"]) or video
    else:
        path, videos = folder, (video, video)
    return Entry(folder.name, path, _event(folder.name), [path / name for name in ADT_FILES], *videos, cloud)


def cafe_entry(folder: Path) -> Entry:
    return Entry(folder.name, folder, folder.name.split("_")[0], [folder / "EyeGaze.csv", folder / "Head.csv"])


def table_entry(file: Path, source: TableSource) -> Entry:
    return Entry(file.stem, file, _person(file.stem, source.person), [file])


def aria_entry(path: Path, source: AriaSource) -> Entry:
    """`path` is a VRS, or its MPS folder."""
    if path.suffix.lower() == ".vrs":
        name, folder, video = path.stem, path.with_name(f"mps_{path.stem}_vrs"), _first([path])
    else:
        name, folder = re.sub(r"^mps_(.+)_vrs$", r"\1", path.name), path
        video = _first([path.with_name(f"{name}.vrs"), *sorted(path.glob("*.vrs"))])
    slam = [mps_slam_file(folder, file) for file in ("closed_loop_trajectory.csv", "online_calibration.jsonl")]
    files = [file for file in (mps_gaze_file(folder), *slam, source.calibration) if file]
    return Entry(name, folder, _person(name, source.person), files, video, video, mps_slam_file(folder, *_CLOUDS))


def _children(folder: Path) -> list[Path]:
    if not folder.is_dir():
        raise UserError(f"{folder} is not a folder. Set source.path to the folder that holds the recordings.")
    return sorted(path for path in folder.iterdir() if not path.name.startswith((".", "~$")))


def _is_mps(path: Path) -> bool:
    return any((path / part).is_dir() for part in ("eye_gaze", "slam", "trajectory"))


def _is_adt(folder: Path) -> bool:
    """Half-downloaded sequences count, so that they are reported and not passed over."""
    names = [*ADT_FILES[:2], "video.vrs", "groundtruth", ".download_status.json", "gt-metadata.json"]
    return any((folder / name).exists() for name in names) or (folder.is_dir() and "_release_" in folder.name)


def kind_of(recording: Path) -> str:
    """The source that reads one recording."""
    if recording.is_file() and recording.suffix.lower() in (".vrs", *TABLE_SUFFIXES):
        return "aria" if recording.suffix.lower() == ".vrs" else "table"
    if (recording / "aria_trajectory.csv").exists() or (recording / "groundtruth").is_dir():
        return "adt"
    if (recording / "Head.csv").exists():
        return "cafe"
    if _is_mps(recording):
        return "aria"
    raise UserError(
        f"{recording} is not one recording. Give a table, a VRS, or one MPS, ADT or café recording's folder."
    )


def _find(settings: Settings) -> list[Entry]:
    source, store = settings.source, Store(settings.store)
    match source:
        case SimulatedSource():
            folders = [store.simulated(f"Simulated_room_seq{number:03}_M0000") for number in range(source.count)]
            cloud = Path("mps/slam") / _CLOUDS[0]
            return [
                Entry(path.name, path, path.name, [], path / "video.vrs", path / "video.vrs", path / cloud)
                for path in folders
            ]
        case AdtSource(links=Path() as file):
            entries = []
            for name, links in sorted(sequence_links(file).items()):
                downloads = {group: (link.sha1sum, link.file_size_bytes) for group, link in links.items()}
                videos = store.video(name), store.video_head(name)
                entries.append(Entry(name, store.groundtruth(name), _event(name), [], *videos, None, downloads))
            return entries
        case AdtSource(path=Path() as path):
            folders = [folder for folder in _children(path) if _is_adt(folder) and folder.name != "groundtruth"]
            return [adt_entry(folder) for folder in folders or filter(_is_adt, [path])]
        case CafeSource():
            _children(source.path)
            found = {file.parent for name in ("Head.csv", "EyeGaze.csv") for file in source.path.rglob(name)}
            return [cafe_entry(folder) for folder in sorted(found)]
        case AriaSource():
            if source.path.is_file() or _is_mps(source.path):
                return [aria_entry(source.path, source)]
            paths = [path for path in _children(source.path) if path.suffix.lower() == ".vrs" or _is_mps(path)]
            return list({entry.path: entry for entry in (aria_entry(path, source) for path in paths)}.values())
        case TableSource():
            files = [source.path] if source.path.is_file() else _children(source.path)
            return [table_entry(file, source) for file in files if file.suffix.lower() in TABLE_SUFFIXES]
    raise AssertionError(source)


def list_sequences(settings: Settings) -> dict[str, Entry]:
    """The sequences that `source.sequences` selects, before `source.exclude` is applied."""
    source, entries = settings.source, dict[str, Entry]()
    for entry in _find(settings):
        if entries.setdefault(entry.name, entry) is not entry:
            raise UserError(f"{entries[entry.name].path} and {entry.path} have the same name. Rename or move one.")
    where = getattr(source, "links", None) or getattr(source, "path", "the simulator")
    for pattern in source.sequences or []:
        if not any(matches(name, [pattern]) for name in entries):
            raise UserError(f"source.sequences: nothing in {where} matches {pattern!r}. Mend or remove it.")
    if source.sequences is not None:
        entries = {name: entry for name, entry in entries.items() if matches(name, source.sequences)}
    elif source.kind == "adt" and any(name.startswith("Apartment_") for name in entries):
        entries = {name: entry for name, entry in entries.items() if not name.startswith("Lite_")}  # as the paper
    if not entries:
        raise UserError(f"{where} holds no {source.kind} recording. Check source.kind and source.path.")
    return entries
