"""Runs jobs and keeps their outputs. It knows no stage or source by name."""
