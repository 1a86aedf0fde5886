"""The rate that gaze is thinned to before fixations are found."""

RATE_TOLERANCE = 0.9  # a source at this share of a rate counts as having that rate


def working_rate_hz(wanted_hz: float, source_hz: float) -> float:
    """`wanted_hz`, unless the source is slower."""
    return wanted_hz if source_hz >= RATE_TOLERANCE * wanted_hz else max(round(source_hz), 1)
