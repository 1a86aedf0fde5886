"""Speed and accuracy measurements. `docs/speed.md` and `docs/results.md` hold their figures."""
