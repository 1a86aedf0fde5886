"""Read a split's windows from the store."""

import numpy as np
import pandas as pd

from pipeline.errors import UserError
from pipeline.fixations import Rule, thinned
from pipeline.parquet import read_parquet
from pipeline.plan import Corpus
from pipeline.recording import load_setup
from pipeline.settings import Settings
from pipeline.store import Store
from pipeline.tracks import Tracks, Windows
from pipeline.windows import observes


def rule_of(settings: Settings, corpus: Corpus) -> Rule:
    return Rule(corpus.threshold_m, corpus.rate_hz, settings.fixations.max_gap_periods)


def window_table(settings: Settings, corpus: Corpus) -> pd.DataFrame:
    table = read_parquet(Store(settings.store).windows())
    for name, blind in corpus.blind.items():
        lost = observes(table["first_fixation"].to_numpy(), settings.windows.observed, np.array(blind))
        table = table[~(lost & (table["sequence"] == name))]
    return table


def load_windows(settings: Settings, corpus: Corpus, table: pd.DataFrame, with_samples: bool = False) -> Windows:
    """Rows of `window_table`, with their sequences' fixations."""
    store, (track, names) = Store(settings.store), pd.factorize(table["sequence"])
    setups = [load_setup(store.recording(name)) for name in names]
    rule = rule_of(settings, corpus)
    tracks = Tracks.join(
        [read_parquet(store.fixations(name)) for name in names],
        np.array([setup.up for setup in setups]),
        [setup.camera for setup in setups],
        [thinned(read_parquet(store.gaze_points(name)), rule) for name in names if with_samples],
    )
    last = tracks.starts[track, 0] + table["first_fixation"].to_numpy() + settings.windows.observed - 1
    return Windows(list(names), tracks, last, settings.windows.observed, settings.windows.future)


def split_table(settings: Settings, corpus: Corpus, split: str) -> pd.DataFrame:
    table = window_table(settings, corpus).query("split == @split")
    if table.empty:
        raise UserError(
            f"The {split} split has no window. Add sequences (a split keeps each person or event whole), or give "
            "split.file."
        )
    return table


def load_split(settings: Settings, corpus: Corpus, split: str, with_samples: bool = False) -> Windows:
    return load_windows(settings, corpus, split_table(settings, corpus, split), with_samples)
