"""Where torch runs, and in what precision."""

from dataclasses import dataclass

import torch

from scanpath3d.pipeline.engine.workers import cores
from scanpath3d.pipeline.errors import UserError
from scanpath3d.pipeline.settings import Compute


@dataclass(frozen=True)
class Hardware:
    device: torch.device
    bfloat16: bool
    int8: bool = False  # for the encoder, in place of either float

    def autocast(self) -> torch.autocast:
        return torch.autocast(self.device.type, torch.bfloat16, enabled=self.bfloat16)


def has_bfloat16(device: torch.device) -> bool:
    """In hardware, that is: emulated bfloat16 is slower than float32."""
    if device.type == "cuda":
        with torch.cuda.device(device):
            return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    abilities = torch.cpu.get_capabilities()
    return device.type == "cpu" and any(abilities.get(name) for name in ("avx512_bf16", "amx_bf16"))


def _device(name: str) -> torch.device:
    present = {"cuda": torch.cuda.is_available(), "mps": torch.backends.mps.is_available(), "cpu": True}
    if name == "auto":
        name = next(kind for kind in present if present[kind])
    device = torch.device(name)
    if not present[device.type]:
        raise UserError(f'compute.device is {name}, but torch finds none. Set it to "auto".')
    if device.index and device.index >= (count := torch.cuda.device_count()):
        raise UserError(f"compute.device is {name}, but the last GPU is cuda:{count - 1}. Choose one that there is.")
    return device


def choose_hardware(options: Compute) -> Hardware:
    device = _device(options.device)
    if options.precision in ("float32", "bfloat16"):
        return Hardware(device, bfloat16=options.precision == "bfloat16")
    on_cpu = device.type == "cpu"
    if options.precision == "int8" and not on_cpu:
        raise UserError(f'compute.precision "int8" is for CPUs, not {device}. Remove it, or set device = "cpu".')
    bfloat16 = has_bfloat16(device)
    return Hardware(device, bfloat16, int8=options.precision == "int8" or (on_cpu and not bfloat16))


def take_hardware(options: Compute) -> Hardware:
    """As `choose_hardware`, for a stage's worker, which also takes its share of the cores."""
    torch.set_num_threads(options.threads or cores())
    torch.set_flush_denormal(True)  # sharp attention gives tiny weights, on which CPUs are very slow
    return choose_hardware(options)
