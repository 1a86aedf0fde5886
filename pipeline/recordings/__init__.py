"""The `recordings` stage: find, fetch and read each sequence, and give it a split."""
