"""The sources. Each is one module, and one line of `AnySource`.

Settings load every source, so a source's module imports numerical code only inside the method that reads.
"""

from pathlib import Path
from typing import get_args

from scanpath3d.pipeline.errors import UserError
from scanpath3d.pipeline.recordings.sources import adt, aria, cafe, eyenavgs, simulated, table
from scanpath3d.pipeline.recordings.sources.source import Source

# fmt: off
AnySource = (  # in the order in which they are asked whether a path is theirs
    simulated.SimulatedSource
    | adt.AdtSource
    | cafe.CafeSource
    | eyenavgs.EyeNavGSSource
    | aria.AriaSource
    | table.TableSource
)
# fmt: on
SOURCES: dict[str, type[Source]] = {source.model_fields["kind"].default: source for source in get_args(AnySource)}


def kind_of(recording: Path) -> str:
    """The source that reads one recording."""
    for kind, source in SOURCES.items():
        if source.recognises(recording):
            return kind
    raise UserError(
        f"{recording} is not one recording. Give a table, a VRS, or one MPS, ADT or café recording's folder."
    )
