"""Which device to compute on."""

import torch


def choose_device(name: str | torch.device | None) -> torch.device:
    """The named device; by default CUDA where there is one."""
    if name is None or name == "auto":
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    if (kind := str(name).partition(":"))[0] not in ("cpu", "cuda") or (kind[1] and not kind[2].isdigit()):
        raise ValueError(f"device must be cpu, cuda or cuda:N, got {name!r}")
    device = torch.device(name)
    if device.type == "cuda" and (device.index or 0) >= torch.cuda.device_count():
        raise ValueError(f"there is no device {name}: torch sees {torch.cuda.device_count()} CUDA devices")
    return device
