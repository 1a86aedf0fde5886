"""Metrics, heuristic baselines, and the report. Importing this package loads no numerical library."""
