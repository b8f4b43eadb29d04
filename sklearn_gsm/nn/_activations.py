"""ReLU and dropout, fused: on a large graph each new tensor costs more than its arithmetic."""

from typing import Any

import torch
from torch import Tensor

from sklearn_gsm.nn._random import generator_for


def relu_dropout(values: Tensor, rate: float, training: bool) -> Tensor:
    """ReLU, then dropout at the nearest multiple of 1/256 to ``rate``."""
    n_dropped = min(round(rate * 256), 255)
    return _ReluDropout.apply(values, n_dropped) if training and n_dropped else values.relu()


class _ReluDropout(torch.autograd.Function):
    """Drops a value if its random byte is below ``n_dropped``, and saves only its output."""

    @staticmethod
    def forward(context: Any, values: Tensor, n_dropped: int) -> Tensor:
        # Eight decisions from each random number; torch's one can take a third of a CPU epoch.
        bits = torch.empty(values.numel() // 8 + 1, dtype=torch.int64, device=values.device)
        bits.random_(-(2**63), None, generator=generator_for(values.device))
        draws = bits.view(torch.uint8)[: values.numel()].view(values.shape)
        context.scale = 256 / (256 - n_dropped)
        output = draws.to(values.dtype).ge_(n_dropped).mul_(values).relu_().mul_(context.scale)
        context.save_for_backward(output)
        return output

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None]:
        (output,) = context.saved_tensors
        return torch.ops.aten.threshold_backward(gradient, output, 0).mul_(context.scale), None
