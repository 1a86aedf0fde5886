"""What every section of the settings is built from."""

from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator, BaseModel, ConfigDict, ValidationError, ValidationInfo

_FAULTS_SHOWN = 10


def beside_the_file(path: Path, info: ValidationInfo) -> Path:
    if path.parts[:1] in (("http:",), ("https:",)):
        raise ValueError("this must be a file or folder, not a web address. Save it, and give its path")
    return (Path(info.context or ".") / path.expanduser()).resolve()


Location = Annotated[Path, AfterValidator(beside_the_file)]  # relative to the settings file


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True)


def faults_of(error: ValidationError) -> dict[str, str]:
    """Dotted key -> its fault, without the value: that may hold a signed URL."""
    faults = {}
    for fault in error.errors()[:_FAULTS_SHOWN]:
        where = fault["loc"]
        if where[:1] == ("source",):
            where = where[:1] + where[2:]  # pydantic puts the source's kind second
        faults[".".join(map(str, where))] = "unknown key" if fault["type"] == "extra_forbidden" else fault["msg"]
    return faults


def describe(error: ValidationError) -> str:
    return "; ".join(f"{key}: {fault}".removeprefix(": ") for key, fault in faults_of(error).items())
