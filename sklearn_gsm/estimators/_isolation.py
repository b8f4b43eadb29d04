"""Run an estimator's work on its device, apart from the caller's process-wide state."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from typing import Any

import torch
from sklearn import config_context
from sklearn.utils import check_random_state

from sklearn_gsm.nn import seeded
from sklearn_gsm.utils import adding_to_cache

_DEVICE_ERRORS = (AssertionError, ImportError, RuntimeError, TypeError)


def draw_seed(random_state: Any) -> int:
    """One seed for a whole fit, from a ``random_state`` parameter."""
    return int(check_random_state(random_state).randint(2**31 - 1))


@contextmanager
def isolated(device: Any, seed: int | None = None) -> Iterator[torch.device]:
    """Yield the device, once it has run a kernel. All settings made here are this thread's.

    A fit gives its ``seed``. Any other work adds nothing to the cache.
    """
    # Leaving inference mode also resets autograd's other settings, so it is done only if needed.
    is_inferring = torch.is_inference_mode_enabled()
    with torch.inference_mode(False) if is_inferring else nullcontext(), torch.enable_grad():
        device = _find_device(device)
        with (
            seeded(seed or 0),
            adding_to_cache(seed is not None),
            torch.autocast(device.type, enabled=False),
            config_context(transform_output="default", enable_metadata_routing=False),
        ):
            yield device


def _find_device(device: Any) -> torch.device:
    is_automatic = device == "auto"
    if is_automatic:
        device = "cuda" if torch.cuda.is_available() else "cpu"
    try:
        # A card that this build of torch has no kernels for is "available", and can allocate.
        # Some steps need float64, which Apple's GPUs lack.
        trial = torch.ones(1, dtype=torch.float64, device=device).float()
        trial.item()
    except _DEVICE_ERRORS as error:
        cause = str(error).partition("\n")[0][:150]
        if not is_automatic:
            raise ValueError(
                f"device={device!r} is not available here ({cause}). Use device='auto' or 'cpu'; "
                "set_params changes it on a fitted model too."
            ) from None
        warnings.warn(
            f"torch cannot run on this machine's GPU ({cause}), so the CPU is used. Install a "
            "build of torch for this card, or set device='cpu'.",
            stacklevel=2,
        )
        trial = torch.ones(1, dtype=torch.float32, device="cpu")
    return trial.device
