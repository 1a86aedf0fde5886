"""Each source turns its own files into a `pipeline.recording.Recording`."""
