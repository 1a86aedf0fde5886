"""Look at a recording's forecasts: drawn on its video, or as a 3D scene in Rerun."""

from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw
from tqdm import tqdm

from scanpath3d.model.inference.forecast_table import WORLD
from scanpath3d.model.inference.predict import Prediction
from scanpath3d.pipeline.engine.files import replacing
from scanpath3d.pipeline.errors import UserError
from scanpath3d.pipeline.geometry import SECOND, Array, nearest, to_local, to_world
from scanpath3d.pipeline.recordings.formats.video import Video
from scanpath3d.pipeline.recordings.recording import POSE, XYZ, rate_of

_VIDEO_PX = 704
_SHOWN_NS = 2 * SECOND  # a forecast older than this is no longer drawn
_GAZE, _FORECAST = (86, 180, 233), (255, 95, 162)


def _paths(prediction: Prediction) -> tuple[Array, Array]:
    """Each forecast's time `[n]`, and its path `[n, future, 4]` in the world."""
    table, future = prediction.forecasts, int(prediction.forecasts["step"].max())
    return table["time_ns"].to_numpy()[::future], table[[*WORLD, "duration_s"]].to_numpy().reshape(-1, future, 4)


def write_video(prediction: Prediction, file: Path) -> None:
    """An H.264 MP4 of the upright video, with the gaze in blue and the latest forecast in pink."""
    import imageio_ffmpeg

    camera, frame_times = prediction.recording.setup.camera, prediction.recording.frame_times_ns
    if camera is None or frame_times is None or prediction.entry.video is None:
        raise UserError(f"{prediction.entry.path} has no video to draw on. Use --rerun in place of --video.")
    video, (times, paths) = Video(prediction.entry.video), _paths(prediction)
    points = prediction.gaze_points.dropna(subset=POSE)
    sample_times, poses, gaze = (points[columns].to_numpy() for columns in ("time_ns", POSE, XYZ))
    size = (_VIDEO_PX, round(_VIDEO_PX * camera.size[1] / camera.size[0] / 2) * 2)
    with replacing(file) as scratch:
        writer = imageio_ffmpeg.write_frames(scratch, size, fps=rate_of(frame_times), macro_block_size=2)
        writer.send(None)
        for index, row in enumerate(tqdm(nearest(sample_times, frame_times), "video", leave=False, disable=None)):
            image, now = Image.fromarray(video.frame(index, _VIDEO_PX)).resize(size), frame_times[index]
            pen, latest = ImageDraw.Draw(image), np.searchsorted(times, now, "right") - 1
            drawn = [(np.array([[*gaze[row], 0.1]]), _GAZE)] if np.isfinite(gaze[row]).all() else []
            if latest >= 0 and now - times[latest] < _SHOWN_NS:
                drawn.append((paths[latest], _FORECAST))
            for path, colour in drawn if abs(sample_times[row] - now) < SECOND / 10 else ():
                places, visible = camera.to_image(to_local(poses[[row]], path[None, :, :3])[0])
                pixels = [(u, v) for u, v in (places[visible] * size).tolist()]
                pen.line(pixels, colour, 3)
                for centre, duration in zip(pixels, path[visible, 3], strict=True):
                    pen.circle(centre, 3 + 16 * min(duration, 2) ** 0.5, outline=colour, width=3)
            writer.send(image.tobytes())
        writer.close()


def write_rerun(prediction: Prediction, file: Path) -> None:
    import rerun as rr

    points, (times, paths) = prediction.gaze_points.query("valid"), _paths(prediction)
    start_ns, up = int(points["time_ns"].iloc[0]), np.array(prediction.recording.setup.up)
    axis = f"RIGHT_HAND_{'XYZ'[np.abs(up).argmax()]}_{'UP' if up.sum() > 0 else 'DOWN'}"
    with replacing(file) as scratch, rr.RecordingStream("scanpath3d") as stream:
        stream.save(scratch)
        stream.log("world", getattr(rr.ViewCoordinates, axis), static=True)
        stream.log("world/fixations", rr.Points3D(prediction.fixations[XYZ].to_numpy(), radii=0.01), static=True)
        stream.log("world/head_path", rr.LineStrips3D([points[POSE[:3]].to_numpy()]), static=True)
        boxed = [(item, item.box) for item in prediction.scene if item.box is not None]
        for time_ns, path, row in zip(times, paths, nearest(points["time_ns"].to_numpy(), times), strict=True):
            sample = points.iloc[row]
            stream.set_time("time", duration=(time_ns - start_ns) / SECOND)
            stream.log("world/gaze", rr.LineStrips3D([[sample[POSE[:3]].tolist(), sample[XYZ].tolist()]], colors=_GAZE))
            stream.log("world/forecast", rr.LineStrips3D([path[:, :3]], colors=_FORECAST))
            stream.log(
                "world/forecast/steps", rr.Points3D(path[:, :3], radii=0.05 * path[:, 3] ** 0.5, colors=_FORECAST)
            )
            if boxed:
                poses, boxes = (
                    np.array([item.pose_known_at(time_ns) for item, _ in boxed]),
                    np.array([box for _, box in boxed]),
                )
                centres = to_world(poses, boxes.mean(axis=1, keepdims=True))[:, 0]
                names = [item.name for item, _ in boxed]
                stream.log(
                    "world/objects",
                    rr.Boxes3D(
                        centers=centres, sizes=boxes[:, 1] - boxes[:, 0], quaternions=poses[:, 3:], labels=names
                    ),
                )
        stream.disconnect()
