"""Dropout that draws four decisions from each random number."""

import torch
from torch import Tensor


def dropout(values: Tensor, rate: float, training: bool) -> Tensor:
    """As torch's dropout, whose one draw for each entry can take a third of a CPU epoch."""
    if not training or rate == 0:
        return values
    bits = torch.empty(values.numel() // 4 + 1, dtype=torch.int64, device=values.device)
    draws = bits.random_(-(2**63), None).view(torch.int16)[: values.numel()].view(values.shape)
    threshold = round(rate * 2**16) - 2**15
    return values * draws.to(values.dtype).ge_(threshold).mul_(1 / (1 - rate))
