"""Networks that are one class and nothing more: a module of this package, or the user's own `file.py:Class`."""

import hashlib
import inspect
import pkgutil
import sys
import traceback
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, Any, Literal, Self

from pydantic import ConfigDict, Field, NonNegativeFloat, PositiveFloat, PositiveInt

from scanpath3d.model.networks.spec import Sizes, WindowSpec
from scanpath3d.pipeline.engine.log import log
from scanpath3d.pipeline.errors import UserError

if TYPE_CHECKING:
    from scanpath3d.model.networks.network import Network

GUIDE = "docs/your-network.md shows how."


class ClassSpec(WindowSpec):
    """`network` is `module:Class`, below `model/networks`. Options that are not listed here go to its constructor."""

    model_config = ConfigDict(extra="allow")

    space: Literal["3d"] = "3d"
    epochs: PositiveInt = 5
    batch: PositiveInt = 256
    learning_rate: PositiveFloat = 1e-3
    weight_decay: NonNegativeFloat = 1e-2

    def inputs(self, observed: int) -> str:
        frames = "" if self.vision == "none" else ", with frames"
        return f"what {self.network} reads{frames}"

    def find_class(self) -> Any:
        return pkgutil.resolve_name(f"{__package__}.{self.network}")

    def build(self, sizes: Sizes) -> "Network":
        from scanpath3d.model.networks.contract import fault_of
        from scanpath3d.model.networks.network import Network

        network_class = self.find_class()
        if not (inspect.isclass(network_class) and issubclass(network_class, Network)):
            raise UserError(f"{self.network} is not a subclass of scanpath3d.Network. {GUIDE}")
        options = self.model_extra or {}
        try:
            inspect.signature(network_class).bind(sizes, **options)
        except TypeError as error:
            raise UserError(
                f"{self.network} must take `sizes`, and the variant's own options by name: {error}. {GUIDE}"
            ) from None
        network = network_class(sizes, **options)
        if fault := fault_of(network, has_frames=self.vision != "none"):
            raise UserError(f"{self.network} {fault}. {GUIDE}")
        return network


def names_a_file(network: str) -> bool:
    return ".py:" in network


def _read_code(file: Path) -> bytes:
    try:
        code = file.read_bytes()
        compile(code, file, "exec", dont_inherit=True)
    except OSError as error:
        raise UserError(f"{file} cannot be read: {error.strerror}. Check the path of the network's file.") from None
    except SyntaxError as error:
        raise UserError(f"{file}, line {error.lineno}: {error.msg}. Fix the network's file.") from None
    return code


class OwnSpec(ClassSpec):
    """`network` is `file.py:Class`, with no folder. A model folder keeps that and a checksum, and never the code."""

    code_sha256: str
    code: tuple[Path, bytes] | None = Field(default=None, exclude=True, repr=False)  # read once, so edits cannot race

    @staticmethod
    def read(network: str, folder: Path) -> dict[str, object]:
        """The fields that follow from `path/file.py:Class`, where the path is relative to `folder`."""
        path, _, class_name = network.rpartition(":")
        file = (folder / Path(path).expanduser()).resolve()
        code = _read_code(file)
        checksum = hashlib.sha256(code).hexdigest()
        return {"network": f"{file.name}:{class_name}", "code_sha256": checksum, "code": (file, code)}

    @property
    def class_name(self) -> str:
        return self.network.rpartition(":")[2]

    def with_code(self, network_file: str | Path | None) -> Self:
        if network_file is None:
            raise UserError(
                f"This model's network is {self.network}, and a model folder never runs code by itself. If you trust "
                "that file, name it: `--network FILE.py` on the command line, or `network=` in Python."
            )
        network = str(network_file)
        fields = self.read(network if names_a_file(network) else f"{network}:{self.class_name}", Path())
        if fields["code_sha256"] != self.code_sha256:
            log.warning(f"{network_file} is not the code that this model was trained with. Its forecasts may differ.")
        return self.model_copy(update=fields)

    def find_class(self) -> Any:
        assert self.code
        file, code = self.code
        module = ModuleType(f"scanpath3d_network_{self.code_sha256[:16]}")
        module.__file__ = str(file)
        sys.modules[module.__name__] = module  # dataclasses look their module up there
        try:
            exec(compile(code, file, "exec", dont_inherit=True), vars(module))
        except Exception as error:
            lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == str(file)]
            raise UserError(f"{file}, line {lines[-1]}: {type(error).__name__}: {error}") from None
        if not hasattr(module, self.class_name):
            raise UserError(f"{file} defines no {self.class_name}. Name its class after the colon.")
        return getattr(module, self.class_name)
