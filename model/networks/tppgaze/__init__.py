"""TPP-Gaze (D'Amelio et al., WACV 2025), the baseline of the paper."""
