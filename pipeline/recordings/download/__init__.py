"""Fetch ADT through its links files."""
