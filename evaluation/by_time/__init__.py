"""Forecasts by time, as `horizon` makes them, beside simple rules and the truth."""
