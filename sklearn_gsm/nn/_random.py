"""Random numbers that come from generators of our own, never from torch's process-wide ones."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode

from sklearn_gsm.ops import CPU

_DROPOUTS = (torch.ops.aten.bernoulli_, torch.ops.aten.native_dropout)

# The seed, and the generators made from it so far. Each thread has its own value.
_state: ContextVar[tuple[int, dict[torch.device, torch.Generator]]] = ContextVar("generators")


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Give this thread new generators, from which weights and dropout are drawn."""
    token = _state.set((seed, {}))
    try:
        yield
    finally:
        _state.reset(token)


def generator_for(device: torch.device) -> torch.Generator | None:
    """This thread's generator. Outside ``seeded`` it is None, which stands for torch's own."""
    if (state := _state.get(None)) is None:
        return None
    (seed, generators), device = state, device if device.type == "cuda" else CPU
    if device not in generators:
        generators[device] = torch.Generator(device).manual_seed(seed)
    return generators[device]


class OwnGenerators(TorchDispatchMode):
    """Hand this thread's generators to code that takes none, such as a user's layer."""

    def __torch_dispatch__(
        self, operation: Any, types: Any, args: Any = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        """Run a random operation with this thread's generator, and any other as it is."""
        kwargs = kwargs or {}
        if torch.Tag.nondeterministic_seeded not in operation.tags or any(
            isinstance(value, torch.Generator) for value in (*args, *kwargs.values())
        ):
            return operation(*args, **kwargs)
        if operation.overloadpacket in _DROPOUTS and _will_be_recomputed():
            return operation(*args, **kwargs)
        device = kwargs.get("device") or getattr(args[0], "device", CPU)
        generator = generator_for(device)
        if operation is torch.ops.aten.native_dropout.default and args[2] is not False:
            # CUDA's fused dropout has no form that takes a generator.
            values, rate = args[:2]
            kept = torch.empty_like(values, dtype=torch.bool).bernoulli_(
                1 - rate, generator=generator
            )
            return values * kept / (1 - rate), kept
        if (overload := _with_generator(operation)) is None:
            return operation(*args, **kwargs)
        return overload(*args, **kwargs | {"generator": generator})


def _will_be_recomputed() -> bool:
    """``torch.utils.checkpoint`` repeats dropout by torch's own generator, so that must draw it.

    One kind of checkpoint runs without gradients, and the other with hooks on the saved tensors.
    """
    try:
        with torch.autograd.graph.disable_saved_tensors_hooks("hooks are set"):
            return not torch.is_grad_enabled()
    except RuntimeError:
        return True


def _with_generator(operation: Any) -> Any:
    """The overload that has the arguments of ``operation`` and takes a generator."""

    def arguments(overload: Any) -> set[str]:
        return {argument.name for argument in overload._schema.arguments}

    packet, wanted = operation.overloadpacket, arguments(operation) | {"generator"}
    overloads = [operation, *(getattr(packet, name) for name in packet.overloads())]
    return next((overload for overload in overloads if arguments(overload) == wanted), None)
