"""The network of "Forecasting 3D Scanpaths in Egocentric Video", section 3.3, with its ablations as options."""
