"""The columns or arrays of each asset, as Dagster's catalog shows them. `docs/formats.md` has the rest."""

import dagster as dg

from scanpath3d.evaluation.metrics import REPORTED


def _column(name: str, kind: str, description: str) -> list[dg.TableColumn]:
    return [dg.TableColumn(name, kind, description)]


def _vector(prefix: str, description: str, parts: str = "xyz") -> list[dg.TableColumn]:
    return [dg.TableColumn(f"{prefix}{part}", "float64", f"{description}: {part}") for part in parts]


def _pose(when: str) -> list[dg.TableColumn]:
    position = _vector("camera_", f"The camera's position in the world {when}, in metres")
    return position + _vector("camera_q", f"The quaternion that turns the camera into the world {when}", "xyzw")


_TIME = _column("time_ns", "int64", "The sample's time on the source's clock, in nanoseconds")
_SEQUENCE = _column("sequence", "string", "The recording's name")
_FIRST_FIXATION = _column("first_fixation", "int64", "The window's first row in the recording's fixations")

RECORDINGS = [
    *_TIME,
    *_pose("at the sample"),
    *_vector("eye_", "The gaze ray's origin in the world, in metres"),
    *_vector("direction_", "The gaze ray's unit direction in the world"),
    *_column("distance_m", "float64", "The distance along the ray, in metres; NaN where the source gives none"),
]
GAZE_POINTS = [
    *_TIME,
    *_vector("", "The point looked at in the world, in metres; NaN unless valid"),
    *_column("valid", "bool", "Whether the sample has a gaze point"),
    *_column("object", "string", "The object that the ray hits, where that is known"),
    *_pose("at the sample"),
]
FIXATIONS = [
    *_column("start_ns", "int64", "The time of its first sample, in nanoseconds"),
    *_column("end_ns", "int64", "The end of its last sample, in nanoseconds"),
    *_column("duration_s", "float64", "Its duration, in seconds"),
    *_vector("", "The mean of its gaze points in the world, in metres"),
    *_pose("at its last sample"),
    *_column("last_ns", "int64", "The time of its last sample, in nanoseconds"),
    *_column("samples", "int64", "How many samples it has"),
    *_column("segment", "int64", "How many breaks in tracking come before it; no window spans one"),
]
WINDOWS = [*_SEQUENCE, *_column("split", "string", "train, val or test"), *_FIRST_FIXATION]
FRAMES = [
    *_column("images", "uint8[frame, 224, 224, 3]", "Upright RGB images"),
    *_column("time_ns", "int64[frame]", "When each image was captured, in nanoseconds"),
    *_column("fixation_frame", "int64[fixation]", "Each fixation's row of images, or -1 where it has none"),
    *_column("video_time_ns", "int64[video frame]", "The time of every frame in the video, in nanoseconds"),
]
FEATURES = [
    *_column("global", "float16[fixation, width]", "DINOv2's class token for the fixation's frame"),
    *_column("patches", "float16[fixation, 256, width]", "Its 16 x 16 patch tokens, row by row"),
    *_column("frame_id", "uint64[fixation]", "A hash of the frame, or 0 where there is none"),
]
MODELS = [
    *_column("epoch", "int64", "In each run's curve.csv: the epoch, from 1; 0 stands for the first weights"),
    *_column("train_loss", "float64", "The network's own loss, averaged over the epoch"),
    *_column("val_euc", "float64", "The mean error on the validation split: metres, or image lengths in 2D"),
]
PREDICTIONS = [
    *_SEQUENCE,
    *_FIRST_FIXATION,
    *_column("seed", "int64", "The seed that the model was trained with"),
    *_column("step", "int64", "How many fixations ahead, from 1"),
    *_vector("", "The forecast in the canonical frame (x right, y down, z forward), in metres"),
    *_column("duration_s", "float64", "The forecast duration, in seconds; NaN for methods that give none"),
    *_vector("world_", "The forecast in the world, in metres"),
    *_pose("at the last observed sample"),
]
EVAL_REPORT = [
    *_column("method", "string", "A heuristic, a trained model or an external file"),
    *_column("space", "string", "3d, where distances are metres, or 2d, where they are image lengths"),
    *_column("n_windows", "int64", "How many windows were scored"),
    *_column("n_seeds", "int64", "How many seeds were averaged"),
    *(dg.TableColumn(quantity.name, "float64", quantity.description) for quantity in REPORTED),
]
