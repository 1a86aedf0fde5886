"""The `frames` stage: the upright 224 px image at the end of each fixation."""
