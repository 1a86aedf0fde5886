"""Typed settings, read from a TOML file. `docs/settings.md` describes every key."""

import re
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    ValidationError,
    ValidationInfo,
    model_validator,
)

from pipeline.errors import UserError


def _beside_the_file(path: Path, info: ValidationInfo) -> Path:
    if path.parts[:1] in (("http:",), ("https:",)):
        raise ValueError("this must be a file or folder, not a web address. Save it, and give its path")
    return (Path(info.context or ".") / path.expanduser()).resolve()


def _folder_or_hub_name(name: str, info: ValidationInfo) -> str:
    folder = _beside_the_file(Path(name), info)
    return str(folder) if folder.is_dir() else name


Location = Annotated[Path, AfterValidator(_beside_the_file)]
MethodName = Annotated[str, Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9_.-]*$")]
Precision = Literal["auto", "float32", "bfloat16", "int8"]
Axis = Literal["+x", "-x", "+y", "-y", "+z", "-z"]


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True)


class _Source(Section):
    sequences: list[str] | None = None
    exclude: list[str] = Field(default_factory=list)


class SimulatedSource(_Source):
    kind: Literal["simulated"] = "simulated"
    count: int = Field(default=8, ge=1, le=10_000)
    seconds: float = Field(default=16.0, ge=1, le=3600)
    seed: NonNegativeInt = 0
    video_px: Literal[704, 1408] = 704
    video_fps: Literal[5, 10, 15, 30] = 5


class AdtSource(_Source):
    kind: Literal["adt"] = "adt"
    path: Location | None = None
    links: Location | None = None
    models: Location | None = None
    model_links: Location | None = None

    @model_validator(mode="after")
    def _one_origin(self) -> "AdtSource":
        if (self.path is None) == (self.links is None):
            raise ValueError("give either `path` (a folder of sequences) or `links` (a links file)")
        return self


class CafeSource(_Source):
    kind: Literal["cafe"] = "cafe"
    path: Location


class AriaSource(_Source):
    kind: Literal["aria"] = "aria"
    path: Location
    person: re.Pattern[str] | None = None
    calibration: Location | None = None


class TableSource(_Source):
    kind: Literal["table"] = "table"
    path: Location
    person: re.Pattern[str] | None = None
    columns: dict[str, str] = Field(default_factory=dict)
    time_unit: Literal["s", "ms", "us", "ns"] = "s"
    length_unit: Literal["m", "cm", "mm"] = "m"
    convention: Literal["opencv", "unity", "openxr"] = "opencv"
    direction_frame: Literal["world", "head"] = "world"
    up: Axis | None = None


Source = SimulatedSource | AdtSource | CafeSource | AriaSource | TableSource


class Download(Section):
    connections: int = Field(default=4, ge=1, le=32)
    timeout_s: PositiveFloat = 20.0
    retries: NonNegativeInt = 8
    keep_video: bool = True
    refetch_video: bool = False


class Split(Section):
    file: Location | None = None
    seed: int = 0
    val: float = Field(default=18 / 184, gt=0, lt=0.5)
    test: float = Field(default=19 / 184, gt=0, lt=0.5)


class Intersection(Section):
    method: Literal["provided", "mesh", "points"] = "provided"
    mesh: Location | None = None
    skip_objects: list[str] = Field(default_factory=lambda: ["DinoToy"])
    max_inv_dist_std: PositiveFloat = 0.005
    max_dist_std_m: PositiveFloat = 0.01


class Fixations(Section):
    threshold_m: PositiveFloat = 0.05
    mean_duration_s: PositiveFloat | None = None
    rate_hz: float = Field(default=30.0, ge=1, le=2000)
    max_gap_periods: float = Field(default=3.0, ge=1)


class Windows(Section):
    observed: int = Field(default=10, ge=2, le=256)
    future: int = Field(default=10, ge=1, le=256)
    train_stride: PositiveInt = 1
    max_frame_age_s: PositiveFloat = 0.25


class Features(Section):
    encoder: Annotated[str, AfterValidator(_folder_or_hub_name)] = "facebook/dinov2-base"


class Train(Section):
    models: list[MethodName] | None = None
    epochs: PositiveInt | None = None
    seeds: list[NonNegativeInt] = Field(default=[0], min_length=1)
    start_from: dict[MethodName, Location] = Field(default_factory=dict)
    variants: dict[MethodName, dict[str, Any]] = Field(default_factory=dict)


class Report(Section):
    split: Literal["test", "val"] = "test"
    external: dict[MethodName, Location] = Field(default_factory=dict)
    tppgaze_checkpoint: Location | None = None


class Compute(Section):
    workers: PositiveInt | None = None
    threads: PositiveInt | None = None
    device: Annotated[str, Field(pattern=r"^(auto|cpu|mps|cuda(:\d+)?)$")] = "auto"
    precision: Precision = "auto"
    scheduler: str | None = None


class Settings(Section):
    file: Path | None = Field(default=None, exclude=True)
    store: Location
    source: Source = Field(discriminator="kind")
    download: Download = Field(default_factory=Download)
    split: Split = Field(default_factory=Split)
    intersection: Intersection = Field(default_factory=Intersection)
    fixations: Fixations = Field(default_factory=Fixations)
    windows: Windows = Field(default_factory=Windows)
    features: Features = Field(default_factory=Features)
    train: Train = Field(default_factory=Train)
    report: Report = Field(default_factory=Report)
    compute: Compute = Field(default_factory=Compute)


_DEFAULTS_BY_SOURCE: dict[str, dict[str, Any]] = {
    "simulated": {
        "store": "data/demo",
        "features": {"encoder": "facebook/dinov2-small"},
        "split": {"val": 0.125, "test": 0.25},
        "train": {"models": ["paper", "lookahead", "lookahead_gaze"]},
    },
    "cafe": {"fixations": {"threshold_m": 0.10}},
    "aria": {"intersection": {"method": "points"}},
}


def merge(base: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    merged = dict(base)
    for key, value in changes.items():
        nested = isinstance(value, Mapping) and isinstance(base.get(key), Mapping)
        merged[key] = merge(base[key], value) if nested else value
    return merged


def describe(error: ValidationError) -> str:
    """Each bad key with its fault, without the values: they may hold signed URLs."""
    lines = []
    for fault in error.errors():
        where = fault["loc"]
        if where[:1] == ("source",):
            where = where[:1] + where[2:]  # pydantic puts the source's kind second
        cause = "unknown key" if fault["type"] == "extra_forbidden" else fault["msg"]
        lines.append(f"{'.'.join(map(str, where))}: {cause}".removeprefix(": "))
    return "; ".join(lines[:10])


def load_settings(file: str | Path | None = None, overrides: Mapping[str, Any] | None = None) -> Settings:
    """Read `file` (the demo if there is none) and lay `overrides`, nested like the file, over it."""
    path = Path(file).resolve() if file else None
    try:
        given = merge(tomllib.loads(path.read_text("utf-8-sig")) if path else {}, overrides or {})
    except (OSError, ValueError) as error:
        raise UserError(f"{path}: cannot be read as a UTF-8 TOML settings file: {error}") from None
    source = given.get("source", {})
    if not isinstance(source, Mapping) or "file" in given:
        raise UserError(f"{path}: `source` must be a [source] table, and `file` belongs under [split].")
    kind = str(source.get("kind", "adt" if source.keys() & {"path", "links"} else "simulated"))
    defaults = {"store": f"data/{kind}", "source": {"kind": kind}, "file": path} | _DEFAULTS_BY_SOURCE.get(kind, {})
    if isinstance(given.get("intersection"), Mapping) and "mesh" in given["intersection"]:
        defaults["intersection"] = {"method": "mesh"}
    try:
        settings = Settings.model_validate(merge(defaults, given), context=path and path.parent)
    except ValidationError as error:
        raise UserError(f"{path or 'Settings'}: {describe(error)}. docs/settings.md lists the keys.") from None
    if {"threshold_m", "mean_duration_s"} <= given.get("fixations", {}).keys():
        raise UserError(f"{path or 'Settings'}: give fixations.threshold_m or fixations.mean_duration_s, not both.")
    return settings
