"""The `fixations` stage: group gaze samples into fixations."""
