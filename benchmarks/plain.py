"""The plain recipe: each stage as one would first write it, on the stock libraries. See `plain_torch.py` too."""

import math
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image

from scanpath3d.pipeline.geometry import Array
from scanpath3d.pipeline.recordings.formats.video import quiet


def gaze_points(sequence: Path, out: Path, skip_objects: bool = False) -> None:
    from projectaria_tools.core import mps
    from projectaria_tools.projects.adt import AriaDigitalTwinDataPathsProvider, AriaDigitalTwinDataProvider

    with quiet():
        paths = AriaDigitalTwinDataPathsProvider(str(sequence)).get_datapaths()
        if skip_objects:  # as it comes, the provider parses them all
            paths.object_trajectories_filepath = paths.object_boundingbox_3d_filepath = paths.instances_filepath = ""
        provider = AriaDigitalTwinDataProvider(paths)
        device_cpf = provider.raw_data_provider_ptr().get_device_calibration().get_transform_device_cpf()
        rows = []
        for gaze in mps.read_eyegaze(str(sequence / "eyegaze.csv")):
            time_ns = round(gaze.tracking_timestamp.total_seconds() * 1e6) * 1000
            pose = provider.get_aria_3d_pose_by_timestamp_ns(time_ns)
            if gaze.depth > 0 and pose.is_valid():
                point = mps.get_eyegaze_point_at_depth(gaze.yaw, gaze.pitch, gaze.depth)
                rows.append((time_ns, *(pose.data().transform_scene_device @ device_cpf @ point).ravel()))
    pd.DataFrame(rows, columns=["time_ns", "x", "y", "z"]).to_parquet(out)


def frames(video: Path, indices: Array) -> Array:
    from projectaria_tools.core.data_provider import create_vrs_data_provider
    from projectaria_tools.core.stream_id import StreamId

    with quiet():
        provider = create_vrs_data_provider(str(video))
        whole = (provider.get_image_data_by_index(StreamId("214-1"), index)[0].to_numpy_array() for index in indices)
        small = [Image.fromarray(image).resize((224, 224), Image.Resampling.BICUBIC) for image in whole]
    return np.rot90(np.stack(small), -1, axes=(1, 2))


def metrics(pred: Array, truth: Array) -> list[float]:
    """The ten metrics of one planar pair `[n, 4]`, in the order of `evaluation.metrics.METRICS`."""
    from multimatch_gaze import docomparison

    n = len(pred)
    d = [[float(np.linalg.norm(p[:3] - q[:3])) for q in truth] for p in pred]
    total, widest = {(-1, -1): 0.0}, {(-1, -1): 0.0}
    for i in range(n):
        for j in range(n):
            before = [(i - 1, j - 1), (i - 1, j), (i, j - 1)]
            total[i, j] = d[i][j] + min(total.get(cell, np.inf) for cell in before)
            widest[i, j] = max(d[i][j], min(widest.get(cell, np.inf) for cell in before))
    eye = (sum(map(min, d)) + sum(map(min, zip(*d, strict=True)))) / n
    steps = range(n - 1)
    tde = sum(min(math.hypot(d[i][j], d[i + 1][j + 1]) / 2 for i in steps) for j in steps) / len(steps)
    paths = [np.rec.fromarrays(path[:, [0, 1, 3]].T, names="start_x,start_y,duration") for path in (pred, truth)]
    multimatch = (1 - np.array(docomparison(*paths, screensize=[3, 4]))) * [10, np.pi, 5, 5, 1]
    return [total[n - 1, n - 1] / n, sum(d[i][i] for i in range(n)) / n, widest[n - 1, n - 1], eye, tde, *multimatch]
