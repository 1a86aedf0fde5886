"""Every trainable method by name, and the ones that the settings choose."""

from pathlib import Path
from typing import Any

from pydantic import ValidationError

from scanpath3d.model.networks.class_spec import OwnSpec, names_a_file
from scanpath3d.model.networks.horizon.spec import HORIZON_MODELS
from scanpath3d.model.networks.lookahead.spec import LOOKAHEAD_MODELS
from scanpath3d.model.networks.paper.spec import PAPER_MODELS
from scanpath3d.model.networks.spec import Spec
from scanpath3d.model.networks.tppgaze.spec import TPPGAZE_MODELS
from scanpath3d.pipeline.errors import UserError
from scanpath3d.pipeline.section import describe
from scanpath3d.pipeline.settings import Settings

NAMED: dict[str, Spec] = {
    **PAPER_MODELS,
    **TPPGAZE_MODELS,
    **LOOKAHEAD_MODELS,
    **HORIZON_MODELS,
}


def saved_spec(options: object) -> object:
    """The spec of a model folder, by its `network`. No code is loaded, and a folder cannot supply any."""
    if not isinstance(options, dict):
        return options
    network = str(options.get("network"))
    if names_a_file(network):
        return OwnSpec.model_validate(options | {"code": None})
    for spec in NAMED.values():
        if spec.network == network:
            return type(spec).model_validate(options)
    raise ValueError(f"there is no network {network}")


def _options(name: str, variants: dict[str, dict[str, Any]]) -> tuple[str, dict[str, Any]]:
    """A model's base, and its changes to it. A base that is itself a variant gives its own base and changes."""
    changes = dict(variants.get(name, {}))
    base = str(changes.pop("base", name))
    others = {other: options for other, options in variants.items() if other != name}
    if base in NAMED or base not in others:
        return base, changes
    base, inherited = _options(base, others)
    return base, inherited | changes


def _spec(name: str, settings: Settings, has_video: bool) -> Spec:
    base, changes = _options(name, settings.train.variants)
    if settings.train.epochs:
        changes = {"epochs": settings.train.epochs} | changes
    network = str(changes.get("network", ""))
    try:
        if names_a_file(network):
            folder = settings.file.parent if settings.file else Path()
            return OwnSpec.model_validate(changes | OwnSpec.read(network, folder))
        if base not in NAMED:
            raise UserError(
                f"[train]: there is no model {base}. Choose from {', '.join(NAMED)}, or give a variant a base or "
                'network = "file.py:Class".'
            )
        defaults = NAMED[base] if has_video else NAMED[base].without_video()
        return type(defaults).model_validate(defaults.model_dump() | changes)
    except ValidationError as error:
        raise UserError(f"train.variants.{name}: {describe(error)}. docs/models.md lists the options.") from None


def chosen_specs(settings: Settings, has_video: bool) -> dict[str, Spec]:
    names = settings.train.models
    if names is None:
        names = ["paper" if has_video else "paper_trajectory_pose", "lookahead"]
    if unused := settings.train.start_from.keys() - set(names):
        raise UserError(f"train.start_from names {min(unused)}, which is not in train.models. Add or remove it.")
    specs = {name: _spec(name, settings, has_video) for name in [*names, *settings.train.variants]}
    need_video = [name for name in names if specs[name].vision != "none"]
    if need_video and not has_video:
        others = [name for name, spec in NAMED.items() if spec.without_video().vision == "none"]
        raise UserError(
            f"train.models: {need_video[0]} needs video, and not every recording has it. Models that need none: "
            f"{', '.join(others)}."
        )
    return {name: specs[name] for name in names}
