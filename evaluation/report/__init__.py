"""The report: tables, figures, a browser of windows, and the page that holds them."""
