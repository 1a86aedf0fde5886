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


def choose_hardware(options: Compute) -> Hardware:
    present = {"cuda": torch.cuda.is_available(), "mps": torch.backends.mps.is_available(), "cpu": True}
    device = torch.device(
        next(kind for kind in present if present[kind]) if options.device == "auto" else options.device
    )
    if not present[device.type]:
        raise UserError(f'compute.device is {options.device}, but torch finds none. Set it to "auto".')
    if options.precision in ("float32", "bfloat16"):
        return Hardware(device, options.precision == "bfloat16")
    on_processor, bfloat16 = device.type == "cpu", has_bfloat16(device)
    if options.precision == "int8" and not on_processor:
        raise UserError(f'compute.precision "int8" is for processors, not {device}. Remove it, or set device = "cpu".')
    return Hardware(device, bfloat16, int8=options.precision == "int8" or (on_processor and not bfloat16))


def take_hardware(options: Compute) -> Hardware:
    """As `choose_hardware`, for a stage's worker, which also takes its share of the cores."""
    torch.set_num_threads(options.threads or cores())
    torch.set_flush_denormal(True)  # sharp attention gives tiny weights, on which processors are very slow
    return choose_hardware(options)
