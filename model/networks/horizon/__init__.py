"""The `horizon` model: where gaze will be at any time up to two seconds ahead."""
