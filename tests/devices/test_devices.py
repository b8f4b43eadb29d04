"""Device placement: on a simulated GPU everywhere, and on a real one where there is one."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from numpy.testing import assert_array_equal

needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")


@pytest.mark.parametrize(
    "device",
    ["simulated", pytest.param("cuda", marks=needs_cuda)],
)
def test_every_estimator_and_backbone_fits_on_a_gpu_and_answers_as_on_the_cpu(device):
    program = Path(__file__).with_name("scenarios.py")
    output = subprocess.check_output([sys.executable, program, device], text=True)
    errors = json.loads(output.splitlines()[-1])
    failures = [f"{name}: {error}" for name, error in errors.items() if error]
    assert errors
    assert not failures, "\n".join(failures)


class NoKernels(torch.overrides.TorchFunctionMode):
    """A card that torch was not built for: it allocates memory, but runs nothing."""

    def __torch_function__(self, function, types, args=(), kwargs=None):
        kwargs = kwargs or {}
        if kwargs.get("device") != "cuda":
            return function(*args, **kwargs)
        if function(*args, **kwargs | {"device": "cpu"}).numel() and function is not torch.empty:
            raise RuntimeError("CUDA error: no kernel image is available for execution")
        return function(*args, **kwargs | {"device": "meta"})


def test_auto_passes_over_a_card_that_runs_no_kernel(fit, quick, monkeypatch):
    expected = fit().transduction_
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    # Adam asks whether a CUDA graph is being captured, if it believes that there is a card.
    monkeypatch.setattr(torch.accelerator, "current_accelerator", lambda **_: None)
    with NoKernels():
        with pytest.warns(UserWarning, match="no kernel image.*the CPU is used"):
            assert_array_equal(fit(quick(device="auto")).transduction_, expected)
        with pytest.raises(ValueError, match="no kernel image"):
            fit(quick(device="cuda"))
