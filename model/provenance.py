"""Which recordings a model has learned from, so that none of them tests a model that starts from it."""

from pathlib import Path

from scanpath3d.model.weights import read_metadata, weights_file
from scanpath3d.pipeline.engine.files import read_note
from scanpath3d.pipeline.engine.log import log
from scanpath3d.pipeline.errors import UserError
from scanpath3d.pipeline.plan import Plan
from scanpath3d.pipeline.store import Store


def _splits_in(store: Store) -> dict[Path, dict[str, str]]:
    """Sequence -> split, by each of the store's files that tells. With `split.file`, only its windows do."""
    from scanpath3d.pipeline.parquet import read_parquet

    found = {}
    if listed := read_note(store.split()):
        found[store.split()] = {name: split for split, names in listed.items() for name in names}
    if store.windows().is_file():
        windows = read_parquet(store.windows())
        found[store.windows()] = dict(zip(windows["sequence"], windows["split"], strict=True))
    return found


def _from_its_store(file: Path, plan: Plan) -> set[str] | None:
    """Format 1 recorded nothing, but the store around such a model has its split."""
    store = next((Store(folder.parent) for folder in file.resolve().parents if folder.name == "models"), None)
    if store is None or not (found := _splits_in(store)):
        return None
    from_before = [splits for source, splits in found.items() if source.stat().st_mtime <= file.stat().st_mtime]
    if from_before:
        names = [name for name, split in from_before[-1].items() if split != "test"]
    else:  # it may have been split anew since, so any of them may have been learned from
        names = [name for splits in found.values() for name in splits]
    # A store that has no content ids yet has only names, and a recording with one of those is taken to be the same.
    contents = plan.selection.contents | store.read_note("source", "owner").get("contents", {})
    return {contents[name] for name in names if name in contents}


def _learned_by(model: Path, plan: Plan) -> set[str] | None:
    recorded = read_metadata(model).learned_from
    return _from_its_store(weights_file(model), plan) if recorded is None else set(recorded)


def learned_from(plan: Plan, name: str) -> list[str]:
    """Content ids for a model that is about to be trained. Validation counts, since it picks the epoch."""
    ids = {plan.selection.contents[sequence] for sequence, split in plan.splits.items() if split != "test"}
    if start := plan.settings.train.start_from.get(name):
        inherited = _learned_by(start, plan)
        if inherited is None:
            log.warning(f"{start} does not record what it learned from. Make sure that it saw no test recording.")
        ids |= inherited or set()
    return sorted(ids)


def check_start(plan: Plan, name: str, start: Path) -> None:
    """Refuse to start from a model that has learned from a test recording."""
    if plan.store.model(name) in (start, start.parent):
        raise UserError(f"train.start_from.{name} is the folder that it trains into. Name one of its runs/.")
    learned = _learned_by(start, plan) or set()
    tested = [sequence for sequence, split in plan.selection.splits.items() if split == "test" or plan.pools_folds]
    leaked = [
        sequence
        for sequence in tested
        if sequence in plan.selection.selected and plan.selection.contents[sequence] in learned
    ]
    if not leaked:
        return
    recorded = read_metadata(start).learned_from is not None
    verdict = "has learned" if recorded else "may, by the split of its store, have learned"
    raise UserError(
        f"train.start_from.{name}: {start} {verdict} from {len(leaked)} of the test recordings, such as {leaked[0]}, "
        "so their results would be too good. Use the split that it was trained with, add them to source.exclude, or "
        "start from another model."
    )
