"""Networks, their training, and forecasting with them. Importing this package does not load torch."""
