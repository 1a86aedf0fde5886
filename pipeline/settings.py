"""Typed settings, read from a TOML file. `docs/settings.md` describes every key."""

import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    ValidationError,
    ValidationInfo,
    model_validator,
)

from scanpath3d.pipeline.errors import UserError
from scanpath3d.pipeline.recordings.sources import SOURCES, AnySource
from scanpath3d.pipeline.section import Location, Section, beside_the_file, faults_of


def _folder_or_shipped(path: Path, info: ValidationInfo) -> Path:
    """`pretrained` names the model that ships, unless the user has a folder of that name."""
    folder = beside_the_file(path, info)
    return path if path == Path("pretrained") and not folder.exists() else folder


def _folder_or_hub_name(name: str, info: ValidationInfo) -> str:
    folder = beside_the_file(Path(name), info)
    return str(folder) if folder.is_dir() else name


MethodName = Annotated[str, Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9_.-]*$")]
_THRESHOLD_KEYS = {"threshold_m", "mean_duration_s"}
Locations = Annotated[  # one file, or a list of them
    list[Location], BeforeValidator(lambda given: given if isinstance(given, list) else [given]), Field(min_length=1)
]
Precision = Literal["auto", "float32", "bfloat16", "int8"]


class Download(Section):
    connections: int = Field(default=4, ge=1, le=32)
    timeout_s: PositiveFloat = 20.0
    retries: NonNegativeInt = 8
    keep_video: bool = False


class Split(Section):
    file: Location | None = None
    seed: int = 0
    val: float = Field(default=18 / 184, gt=0, lt=0.5)
    test: float = Field(default=19 / 184, gt=0, lt=0.5)
    folds: int | None = Field(default=None, ge=2, le=100)

    @model_validator(mode="after")
    def _file_or_folds(self) -> Self:
        if self.file and self.folds:
            raise ValueError("give `file` or `folds`, not both")
        return self


class Intersection(Section):
    method: Literal["provided", "mesh", "points", "direction"] = "provided"
    distance_m: PositiveFloat = 2.0  # along the ray, for "direction"
    mesh: Location | None = None
    skip_objects: list[str] = Field(default_factory=list)
    max_inv_dist_std: PositiveFloat = 0.005
    max_dist_std_m: PositiveFloat = 0.01

    @property
    def method_is_given(self) -> bool:
        """By the user or by the source. Otherwise it follows from whether the data has distances."""
        return "method" in self.model_fields_set

    @property
    def fixed_distance_m(self) -> float | None:
        """None unless every gaze point is put at one distance."""
        return self.distance_m if self.method == "direction" else None

    @property
    def skipped_in_fingerprints(self) -> list[str]:
        """Format 1's default skipped the same objects as an empty list does, so its gaze points stay current."""
        return self.skip_objects or ["DinoToy"]


class Fixations(Section):
    threshold_m: PositiveFloat = 0.05
    mean_duration_s: PositiveFloat | None = None
    rate_hz: float = Field(default=30.0, ge=1, le=2000)
    max_gap_periods: float = Field(default=3.0, ge=1)
    max_blink_s: float = Field(default=0.5, ge=0, le=5)
    method: Literal["step", "ivt"] = "step"
    ivt_velocity_deg_s: PositiveFloat = 30.0
    ivt_min_duration_s: float = Field(default=0.1, ge=0, le=5)

    @property
    def target_duration_s(self) -> float | None:
        """None unless the threshold is to be picked from the data. I-VT has no such threshold."""
        return self.mean_duration_s if self.method == "step" else None


class Windows(Section):
    observed: int = Field(default=10, ge=2, le=256)
    future: int = Field(default=10, ge=1, le=256)
    train_stride: PositiveInt = 1
    max_frame_age_s: PositiveFloat = 0.25


class Features(Section):
    encoder: Annotated[str, AfterValidator(_folder_or_hub_name)] = "facebook/dinov2-base"
    always: bool = False


class Train(Section):
    models: list[MethodName] | None = None
    epochs: PositiveInt | None = None
    seeds: list[NonNegativeInt] = Field(default=[0], min_length=1)
    start_from: dict[MethodName, Annotated[Path, AfterValidator(_folder_or_shipped)]] = Field(default_factory=dict)
    variants: dict[MethodName, dict[str, Any]] = Field(default_factory=dict)


class Report(Section):
    split: Literal["test", "val"] = "test"
    external: dict[MethodName, Locations] = Field(default_factory=dict)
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
    source: AnySource = Field(discriminator="kind")
    download: Download = Field(default_factory=Download)
    split: Split = Field(default_factory=Split)
    intersection: Intersection = Field(default_factory=Intersection)
    fixations: Fixations = Field(default_factory=Fixations)
    windows: Windows = Field(default_factory=Windows)
    features: Features = Field(default_factory=Features)
    train: Train = Field(default_factory=Train)
    report: Report = Field(default_factory=Report)
    compute: Compute = Field(default_factory=Compute)


def merge(base: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    merged = dict(base)
    for key, value in changes.items():
        nested = isinstance(value, Mapping) and isinstance(base.get(key), Mapping)
        merged[key] = merge(base[key], value) if nested else value
    return merged


def _read(path: Path | None) -> dict[str, Any]:
    try:
        return tomllib.loads(path.read_text("utf-8-sig")) if path else {}
    except (OSError, ValueError) as error:
        raise UserError(f"{path}: cannot be read as a UTF-8 TOML settings file: {error}") from None


def _has(values: object, key: str) -> bool:
    """Whether nested mappings hold a dotted key, or a value that the key lies within."""
    first, _, rest = key.partition(".")
    if not isinstance(values, Mapping) or not first:
        return True
    return first in values and _has(values[first], rest)


def _defaults(given: Mapping[str, Any]) -> dict[str, Any]:
    """Those that depend on other keys."""
    source = given["source"] if isinstance(given.get("source"), Mapping) else {}
    kind = str(source.get("kind", "adt" if source.keys() & {"path", "links"} else "simulated"))
    defaults: dict[str, Any] = {"store": f"data/{kind}", "source": {"kind": kind}}
    if kind in SOURCES:
        defaults |= SOURCES[kind].defaults
    if isinstance(given.get("intersection"), Mapping) and "mesh" in given["intersection"]:
        defaults["intersection"] = {"method": "mesh"}
    return defaults


def _one_threshold(values: Mapping[str, Any], origin: str) -> set[str]:
    """Which of the two keys that set the fixation threshold are given."""
    section = values.get("fixations")
    keys = _THRESHOLD_KEYS & set(section) if isinstance(section, Mapping) else set()
    if len(keys) > 1:
        raise UserError(f"{origin}: give fixations.threshold_m or fixations.mean_duration_s, not both.")
    return keys


def load_settings(
    file: str | Path | None = None, overrides: Mapping[str, Any] | None = None, overrides_origin: str = "Overrides"
) -> Settings:
    """Read `file` (the demo if there is none) and lay `overrides`, nested like the file, over it."""
    path = Path(file).resolve() if file else None
    from_file = _read(path)
    overrides = overrides or {}
    file_threshold = _one_threshold(from_file, str(path))
    if _one_threshold(overrides, overrides_origin) and file_threshold:
        del from_file["fixations"][file_threshold.pop()]
    given = merge(from_file, overrides)
    if "file" in given:
        raise UserError(f"{path or overrides_origin}: `file` belongs under [split].")
    values = merge(_defaults(given), given) | {"file": path}
    try:
        return Settings.model_validate(values, context=path.parent if path else None)
    except ValidationError as error:
        faults = []
        for key, fault in faults_of(error).items():
            origin = path if path and not _has(overrides, key) else overrides_origin
            faults.append(f"{origin}: {key}: {fault}")
        raise UserError(f"{'; '.join(faults)}. docs/settings.md lists the keys.") from None
