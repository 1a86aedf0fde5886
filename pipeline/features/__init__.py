"""The `features` stage: DINOv2 features of each fixation's frame."""
