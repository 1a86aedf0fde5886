"""`lookahead`: a forecast with alternatives and calibrated regions. `docs/model-card.md` describes it."""
