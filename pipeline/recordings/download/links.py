"""ADT's links files. Their URLs are secrets: they stay wrapped until the request is made."""

from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, Field, SecretStr, ValidationError

from scanpath3d.pipeline.errors import UserError
from scanpath3d.pipeline.recordings.sources.source import OBJECT_FILES
from scanpath3d.pipeline.section import describe

GROUNDTRUTH = "main_groundtruth"
VIDEO = "main_vrs"
GROUNDTRUTH_FILES = ["eyegaze.csv", "aria_trajectory.csv", "metadata.json", *OBJECT_FILES]  # those that are read


class Link(BaseModel):
    sha1sum: Annotated[str, Field(pattern=r"^[0-9a-fA-F]{40}$")]
    file_size_bytes: int = 0  # object models state none
    download_url: SecretStr


class _Sequences(BaseModel):
    sequences: dict[str, dict[str, Any]]


class _Release(BaseModel):
    objects: dict[str, dict[str, Any]]


class _Releases(BaseModel):
    releases: dict[str, _Release]


def _parse[File: BaseModel](file: Path, shape: type[File]) -> File:
    try:
        return shape.model_validate_json(file.read_text("utf-8-sig", errors="replace"))
    except OSError as error:
        raise UserError(f"{file}: {error.strerror}. Get a links file at projectaria.com/datasets/adt.") from None
    except ValidationError as error:
        raise UserError(f"{file} is not the expected links file ({describe(error)}). Download it again.") from None


def _links(file: Path, name: str, groups: dict[str, Any], wanted: list[str]) -> dict[str, Link]:
    if not name or name.startswith(".") or any(character in name for character in "/\\\0"):
        raise UserError(f"{file}: the name {name!r} would lead outside its folder. Download the links file again.")
    try:
        return {group: Link.model_validate(groups[group]) for group in wanted if group in groups}
    except ValidationError as error:
        raise UserError(f"{file}: {name}: {describe(error)}. Download the links file again.") from None


def sequence_links(file: Path) -> dict[str, dict[str, Link]]:
    """Sequence name -> group -> link, for the two groups that the pipeline uses."""
    sequences = _parse(file, _Sequences).sequences
    return {name: _links(file, name, groups, [GROUNDTRUTH, VIDEO]) for name, groups in sequences.items()}


def model_links(file: Path) -> dict[str, Link]:
    """Object name -> link to its GLB model."""
    release = _parse(file, _Releases).releases.get("ADT")
    if release is None:
        raise UserError(f"{file} has no `ADT` release. Use the links file of ADT's object models.")
    found = {name: _links(file, name, groups, ["3d-asset_glb"]) for name, groups in release.objects.items()}
    return {name: link for name, links in found.items() for link in links.values()}
