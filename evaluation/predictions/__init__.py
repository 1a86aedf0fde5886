"""The `predictions` stage: each method's forecasts for the windows of the reported split."""
