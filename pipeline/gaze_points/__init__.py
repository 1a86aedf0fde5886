"""The `gaze_points` stage: where each gaze ray meets the world."""
