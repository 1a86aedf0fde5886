"""The figures printed in "Forecasting 3D Scanpaths in Egocentric Video" (Ryan et al.), measured there on ADT."""

from math import nan

# The columns of the paper's Table 1. Its Tables 4 and 5 have the first five.
_COLUMNS = "dtw euc fre eye tde mm_shape mm_direction mm_length mm_position mm_duration"
_STATIC = (0.520, 1.247, 0.325)
_ROWS = {
    ("3d", "dataset_average"): (2.014, 2.014, 2.948, 3.199, 1.445, *_STATIC, 1.975, 0.713),
    ("3d", "center_prior"): (2.035, 2.035, 2.962, 3.249, 1.459, *_STATIC, 2.004, nan),
    ("3d", "observed_average"): (1.816, 1.816, 2.781, 2.773, 1.310, *_STATIC, 1.779, nan),
    ("3d", "last_point"): (1.533, 1.533, 2.646, 1.977, 1.310, *_STATIC, 1.504, nan),
    ("3d", "linear"): (4.642, 4.660, 8.133, 5.506, 1.504, 0.984, 1.568, 0.603, 4.309, nan),
    ("3d", "tppgaze_zero_shot"): (3.278, 3.309, 4.668, 4.451, 1.917, 1.244, 1.381, 1.008, 3.174, 0.776),
    ("3d", "tppgaze_3d"): (1.972, 2.102, 3.245, 2.158, 0.947, 1.347, 1.191, 0.938, 1.840, 0.598),
    ("3d", "paper_trajectory"): (1.450, 1.456, 2.280, 1.901, 0.930, 0.507, 1.254, 0.406, 1.419, 0.654),
    ("3d", "paper_image"): (1.410, 1.421, 2.212, 1.836, 0.860, 0.509, 1.185, 0.377, 1.367, 0.671),
    ("3d", "paper_image_pose"): (1.402, 1.421, 2.163, 1.823, 0.852, 0.506, 1.191, 0.364, 1.368, 0.698),
    ("3d", "paper_video"): (1.395, 1.412, 2.215, 1.814, 0.853, 0.503, 1.188, 0.373, 1.344, 0.740),
    ("3d", "paper"): (1.377, 1.382, 2.173, 1.800, 0.859, 0.507, 1.194, 0.384, 1.350, 0.630),
    ("3d", "paper_context_0"): (1.720, 1.666, 2.524, 2.561, 1.166),
    ("3d", "paper_context_1"): (1.450, 1.461, 2.248, 1.923, 0.880),
    ("3d", "paper_context_3"): (1.425, 1.430, 2.217, 1.877, 0.882),
    ("3d", "paper_context_5"): (1.417, 1.429, 2.217, 1.871, 0.881),
    ("3d", "paper_causal"): (1.419, 1.427, 2.234, 1.857, 0.895),
    ("3d", "paper_partial_causal"): (1.403, 1.421, 2.225, 1.801, 0.854),
    ("2d", "tppgaze_zero_shot"): (0.151, 0.165, 0.266, 0.160, 0.071, 0.163, 1.315, 0.138, 0.139, 0.606),
    ("2d", "tppgaze_2d"): (0.121, 0.125, 0.209, 0.133, 0.058, 0.068, 1.143, 0.053, 0.112, 0.583),
    ("2d", "paper_2d"): (0.115, 0.119, 0.176, 0.165, 0.079, 0.024, 1.051, 0.017, 0.110, 0.662),
    ("2d", "tppgaze_3d"): (0.128, 0.136, 0.214, 0.142, 0.061, 0.086, 1.210, 0.065, 0.120, 0.599),
    ("2d", "paper"): (0.088, 0.091, 0.151, 0.105, 0.051, 0.023, 1.029, 0.016, 0.086, 0.624),
}
_TABLE_2 = {"paper_trajectory": (0.916, 0.927), "paper_video": (0.907, 0.918), "paper": (0.898, 0.890)}

PUBLISHED = {key: dict(zip(_COLUMNS.split(), row, strict=False)) for key, row in _ROWS.items()}
for _method, (_across, _depth) in _TABLE_2.items():
    PUBLISHED["3d", _method] |= {"euc_xy": _across, "euc_z": _depth}

MISPRINTS = "Two published figures look misprinted: last point's TDE (about 1.11), and DTW above EUC with no context."
