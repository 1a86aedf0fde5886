"""Show each epoch as it ends: in the run's log, and in TensorBoard where that is installed."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path

from scanpath3d.pipeline.engine.log import log

Row = dict[str, float]  # of a learning curve


def log_epoch(label: str, row: Row, epochs: int) -> None:
    figures = ", ".join(f"{name} {value:.3f}" for name, value in row.items() if name != "epoch")
    log.info(f"{label}: epoch {row['epoch']} of {epochs}, {figures}")


@contextmanager
def tensorboard(folder: Path, first_epoch: int) -> Iterator[Callable[[Row], None]]:
    """Gives a function that plots a row. It replaces what an earlier try plotted from `first_epoch` on."""
    if not find_spec("tensorboard"):
        yield lambda row: None
        return
    from torch.utils.tensorboard import SummaryWriter

    def plot(row: Row) -> None:
        for name in row.keys() - {"epoch"}:
            writer.add_scalar(name, row[name], row["epoch"])
        writer.flush()

    with SummaryWriter(folder, purge_step=first_epoch) as writer:
        yield plot
