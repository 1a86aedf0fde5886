"""The `windows` stage: runs of observed and future fixations."""
