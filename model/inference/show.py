"""Look at a recording's forecasts: drawn on its video, or as a 3D scene in Rerun."""

from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageDraw

from scanpath3d.model.inference.forecast_table import WORLD
from scanpath3d.model.inference.prediction import Prediction
from scanpath3d.model.networks.horizon.recorded import HEAD
from scanpath3d.model.networks.horizon.stream import USUAL_DISTANCE_M
from scanpath3d.pipeline.camera import Camera
from scanpath3d.pipeline.engine.files import replacing
from scanpath3d.pipeline.engine.log import progress
from scanpath3d.pipeline.errors import UserError
from scanpath3d.pipeline.gaze_points.scene import SceneObject
from scanpath3d.pipeline.geometry import SECOND, Array, nearest, to_local, to_world
from scanpath3d.pipeline.recordings.formats.video import Video
from scanpath3d.pipeline.recordings.recording import DIRECTION, POSE, XYZ, rate_of

_VIDEO_PX = 704
_SHOWN_NS = 2 * SECOND  # a forecast older than this is no longer drawn
_POSE_AGE_NS = SECOND // 10  # a frame with no pose this near is left as it is
_GAZE = (86, 180, 233)
_FORECAST = (255, 95, 162)
_GAZE_DURATION_S = 0.1  # gaze is drawn as large as a fixation of this length


def _paths(prediction: Prediction) -> tuple[Array, Array]:
    """Each forecast's time `[n]`, and its path `[n, future, 4]` in the world."""
    table = prediction.forecasts
    if "ahead_s" in table:
        future = table["ahead_s"].nunique()
        on_ray = table[HEAD].to_numpy() + USUAL_DISTANCE_M * table[DIRECTION].to_numpy()
        points = np.where(table[WORLD].notna(), table[WORLD], on_ray)
        steps = np.column_stack([points, _GAZE_DURATION_S * table["ahead_s"]])  # further ahead is drawn larger
        return table["time_ns"].to_numpy()[::future], steps.reshape(-1, future, 4)
    future = int(table["step"].max())
    return table["time_ns"].to_numpy()[::future], table[[*WORLD, "duration_s"]].to_numpy().reshape(-1, future, 4)


def _draw(image: Image.Image, camera: Camera, pose: Array, path: Array, colour: tuple[int, int, int]) -> None:
    """A world `path` `[steps, 4]` as a line with a circle for each step, seen from `pose` `[7]`."""
    pen = ImageDraw.Draw(image)
    places, visible = camera.to_image(to_local(pose[None], path[None, :, :3])[0])
    pixels = [(u, v) for u, v in (places[visible] * image.size).tolist()]
    pen.line(pixels, colour, 3)
    for centre, duration_s in zip(pixels, path[visible, 3], strict=True):
        pen.circle(centre, 3 + 16 * min(duration_s, 2) ** 0.5, outline=colour, width=3)


def write_video(prediction: Prediction, file: Path) -> None:
    """An H.264 MP4 of the upright video, with the gaze in blue and the latest forecast in pink."""
    import imageio_ffmpeg

    entry = prediction.entry
    camera = prediction.recording.setup.camera
    frame_times_ns = prediction.recording.frame_times_ns
    if camera is None or frame_times_ns is None or entry.video is None:
        fix = entry.how_to_get_video or "Use --rerun in place of --video."
        raise UserError(f"{entry.path} has no video to draw on. {fix}")
    video = Video(entry.video)
    forecast_times_ns, paths = _paths(prediction)
    points = prediction.gaze_points.dropna(subset=POSE)
    sample_times_ns = points["time_ns"].to_numpy()
    poses = points[POSE].to_numpy(copy=True)
    gaze = points[XYZ].to_numpy()
    even_height = round(_VIDEO_PX * camera.size[1] / camera.size[0] / 2) * 2
    size = (_VIDEO_PX, even_height)

    with replacing(file) as scratch, progress("video", len(frame_times_ns), "frames") as advance:
        writer = imageio_ffmpeg.write_frames(scratch, size, fps=rate_of(frame_times_ns), macro_block_size=2)
        writer.send(None)
        for index, row in enumerate(nearest(sample_times_ns, frame_times_ns)):
            image = Image.fromarray(video.frame(index, _VIDEO_PX)).resize(size)
            now_ns = frame_times_ns[index]
            latest = np.searchsorted(forecast_times_ns, now_ns, "right") - 1
            has_pose = abs(sample_times_ns[row] - now_ns) < _POSE_AGE_NS
            if has_pose and np.isfinite(gaze[row]).all():
                _draw(image, camera, poses[row], np.array([[*gaze[row], _GAZE_DURATION_S]]), _GAZE)
            if has_pose and latest >= 0 and now_ns - forecast_times_ns[latest] < _SHOWN_NS:
                _draw(image, camera, poses[row], paths[latest], _FORECAST)
            writer.send(image.tobytes())
            advance(1)
        writer.close()


def _boxes(objects: list[SceneObject], time_ns: Array) -> Any:
    """The objects' bounding boxes for Rerun, where they were last known to be."""
    import rerun as rr

    poses = np.array([item.pose_known_at(time_ns) for item in objects])
    corners = np.array([item.box for item in objects])  # [objects, 2, 3] lowest and highest, in each one's frame
    centres = to_world(poses, corners.mean(axis=1, keepdims=True))[:, 0]
    names = [item.name for item in objects]
    return rr.Boxes3D(centers=centres, sizes=corners[:, 1] - corners[:, 0], quaternions=poses[:, 3:], labels=names)


def write_rerun(prediction: Prediction, file: Path) -> None:
    import rerun as rr

    points = prediction.gaze_points.query("valid")
    sample_times_ns = points["time_ns"].to_numpy()
    heads = points[POSE[:3]].to_numpy()
    gaze = points[XYZ].to_numpy()
    forecast_times_ns, paths = _paths(prediction)
    up = np.array(prediction.recording.setup.up)
    axes = f"RIGHT_HAND_{'XYZ'[np.abs(up).argmax()]}_{'UP' if up.sum() > 0 else 'DOWN'}"
    boxed = [item for item in prediction.scene if item.box is not None]

    with replacing(file) as scratch, rr.RecordingStream("scanpath3d") as stream:
        stream.save(scratch)
        stream.log("world", getattr(rr.ViewCoordinates, axes), static=True)
        if prediction.fixations is not None:
            stream.log("world/fixations", rr.Points3D(prediction.fixations[XYZ].to_numpy(), radii=0.01), static=True)
        stream.log("world/head_path", rr.LineStrips3D([heads]), static=True)
        rows = nearest(sample_times_ns, forecast_times_ns)
        for time_ns, path, row in zip(forecast_times_ns, paths, rows, strict=True):
            stream.set_time("time", duration=(time_ns - sample_times_ns[0]) / SECOND)
            stream.log("world/gaze", rr.LineStrips3D([np.array([heads[row], gaze[row]])], colors=_GAZE))
            stream.log("world/forecast", rr.LineStrips3D([path[:, :3]], colors=_FORECAST))
            radii = 0.05 * path[:, 3] ** 0.5
            stream.log("world/forecast/steps", rr.Points3D(path[:, :3], radii=radii, colors=_FORECAST))
            if boxed:
                stream.log("world/objects", _boxes(boxed, time_ns))
        stream.disconnect()
