"""Stop work whose inputs are missing, out of date or damaged, and say how to go on."""

import json
import shlex
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from scanpath3d.pipeline.engine.files import write_json
from scanpath3d.pipeline.engine.jobs import Stage
from scanpath3d.pipeline.engine.planner import Planner
from scanpath3d.pipeline.errors import UserError

_WORDS = {"to do": "missing", "failed": "missing after a failure", "stale": "out of date"}


class NotReady(UserError):
    """An input of `target` is not done. The message leaves the way on to each interface."""

    def __init__(self, reason: str, target: str, made_with: Mapping[str, Any], settings_file: object) -> None:
        file = [str(settings_file)] if settings_file else []
        command = shlex.join(["scanpath3d", "run", *file, "--select", f"*{target}"])
        keep = "To keep what is there, use the earlier settings again. To replace it, run" if made_with else "Run"
        super().__init__(f"{reason} {keep}: {command}")
        self.reason = reason
        self.target = target
        self.made_with = made_with  # dotted key -> its value when the input was made, for those that differ now

    def __reduce__(self) -> tuple[Any, ...]:
        return UserError, (str(self),)


def flattened(values: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """Nested settings by their dotted keys."""
    flat: dict[str, Any] = {}
    for key, value in values.items():
        if isinstance(value, Mapping):
            flat |= flattened(value, f"{prefix}{key}.")
        else:
            flat[prefix + key] = value
    return flat


def _sections(stage: Stage[Any]) -> set[str]:
    return set(stage.settings).union(*map(_sections, stage.inputs))


def _settings_behind(plan: Planner[Any], stage: Stage[Any]) -> dict[str, Any]:
    """Dotted key -> value, for the settings that a stage's outputs depend on."""
    prefixes = tuple(f"{section}." for section in _sections(stage))
    settings = flattened(plan.settings.model_dump(mode="json"))
    return {key: value for key, value in settings.items() if f"{key}.".startswith(prefixes)}


def remember_settings(plan: Planner[Any], stage: Stage[Any]) -> None:
    write_json(plan.store.note("settings", stage.name), _settings_behind(plan, stage))


def _damaged(plan: Planner[Any], file: Path, stage: Stage[Any], reader: str, target: str) -> NotReady:
    return NotReady(f"{reader} needs {stage.name}, but {file} is damaged.", target, {}, plan.settings.file)


def _check_done(plan: Planner[Any], stage: Stage[Any], reader: str, target: str) -> None:
    pending = [job for step in stage.output_steps for job in plan.pending(step)]
    if not pending:
        return
    first = pending[0]
    state = plan.state(first)
    if state == "damaged" and (file := plan.damaged_file(first)):
        raise _damaged(plan, file, stage, reader, target)

    reason = f"{reader} needs {stage.name}, but {len(pending)} of them are not ready ({first.name} is {_WORDS[state]})."
    before = plan.store.read_note("settings", stage.name)
    now = _settings_behind(plan, stage)
    made_with = {key: value for key, value in before.items() if value != now.get(key)}
    for key, value in made_with.items():
        old, new = json.dumps(value), json.dumps(now.get(key))
        reason += f" The last ones were made with {key} = {old}, and this run has {new}."
    raise NotReady(reason, target, made_with, plan.settings.file)


def _check_intact(plan: Planner[Any], stage: Stage[Any], reader: str, target: str) -> None:
    for job in plan.all_jobs(step for step in stage.output_steps if not step.bulky):
        if file := plan.store.verify(job.step.name, job.name):
            raise _damaged(plan, file, stage, reader, target)


def require(plan: Planner[Any], stages: Sequence[Stage[Any]], reader: str, target: str, verify: bool = True) -> None:
    """Raise `NotReady` unless `stages` are done. With `verify`, their tables and weights must match their checksums."""
    for stage in stages:
        _check_done(plan, stage, reader, target)
    if verify:
        for stage in stages:
            _check_intact(plan, stage, reader, target)
