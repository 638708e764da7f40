"""What every pretrained encoder offers, and how its weights are loaded."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor, nn

from emotorch.features.streams.contours import Contours


class Encoder(nn.Module, ABC):
    """A speech encoder with its own preprocessing.

    Attributes:
        network: holds the pretrained weights.
        depth, width: its layers, and the units of each.
    """

    network: Any
    depth: int
    width: int

    @abstractmethod
    def layers(self, contours: Contours) -> Iterator[tuple[Tensor, Tensor]]:
        """Each layer's (B, T, width) output, with the (B, T) mask of each row's speech. A row is alone."""


def pretrained(name: str, kind: str, *, needed: str = "") -> Any:
    """transformers' model of a kind, by hub name or folder. It would fill in what a checkpoint lacks at random.

    Args:
        needed: starts the names of the weights that must all be there.
    """
    try:
        from transformers import AutoConfig, AutoModel
    except ImportError as error:
        raise ImportError(f"the {kind} features need the extra: pip install 'emotorch[encoder]'") from error
    if (found := AutoConfig.from_pretrained(name, trust_remote_code=False).model_type) != kind:
        raise ValueError(f"{name} is a {found} model, and these features need a {kind} model")
    model, report = AutoModel.from_pretrained(
        name,
        dtype=torch.float32,
        attn_implementation="sdpa",
        output_loading_info=True,
        ignore_mismatched_sizes=True,
        trust_remote_code=False,
    )
    unfilled = [*report["missing_keys"], *(weight for weight, *_ in report["mismatched_keys"])]
    if lacking := sorted(weight for weight in unfilled if weight.startswith(needed)):
        raise ValueError(f"{name} lacks {len(lacking)} of the weights of its {kind} encoder, such as {lacking[0]}")
    return model
