"""Which device to compute on."""

import warnings

import torch

from emotorch.runtime.fallback import first_line, warn_of_fallback


def _obstacle(device: torch.device) -> str | None:
    """Why this torch cannot compute on a card that it sees, if it cannot."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # torch's own account takes a page
            major, minor = torch.cuda.get_device_capability(device)
            # Code for a card runs on the later ones of its generation. Whether any other will do, only a trial shows.
            if not {f"sm_{major}{earlier}" for earlier in range(minor + 1)} & set(torch.cuda.get_arch_list()):
                torch.ones(1, device=device).add(1).item()
    except (RuntimeError, AssertionError) as error:
        return f"torch {torch.__version__} cannot compute on this GPU ({first_line(error)})"
    return None


def choose_device(name: str | torch.device | None) -> torch.device:
    """The named device; by default CUDA where there is a card that torch can use."""
    if name is None or name == "auto":
        if not torch.cuda.is_available():
            return torch.device("cpu")
        if obstacle := _obstacle(torch.device("cuda")):
            warn_of_fallback(f"{obstacle}, so the CPU is used: install a build of torch for that card")
            return torch.device("cpu")
        return torch.device("cuda")
    kind, colon, index = str(name).partition(":")
    if kind not in ("cpu", "cuda") or (colon and not index.isdigit()):
        raise ValueError(f"device must be cpu, cuda or cuda:N, got {name!r}")
    device = torch.device(name)
    if device.type == "cuda" and (device.index or 0) >= torch.cuda.device_count():
        raise ValueError(f"there is no device {name}: torch sees {torch.cuda.device_count()} CUDA devices")
    if device.type == "cuda" and (obstacle := _obstacle(device)):
        raise ValueError(f"{obstacle}: install a build of torch for that card, or use the CPU")
    return device
