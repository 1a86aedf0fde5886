"""Readers of the files that trackers and data sets come in."""
