"""`scanpath3d inspect`: the quality of each recording, before any training."""
