"""A simulated GPU: tensors that compute on the CPU but obey CUDA's rules of placement.

They cannot be mixed with the host's tensors, nor become NumPy arrays without ``.cpu()``. Kernels,
memory and speed are not simulated. Importing this module registers a device with torch for good,
through private names of torch, so only a process of its own may import it.
"""

from contextlib import contextmanager

import torch
from torch.utils import _pytree as pytree
from torch.utils import backend_registration
from torch.utils._python_dispatch import TorchDispatchMode

NAME = "simulated"
TRANSFERS = {"_to_copy", "copy_", "_has_compatible_shallow_copy_type"}
INDEXED = {"index", "index_put", "index_put_", "_index_put_impl_"}


class Module(backend_registration._DummyBackendModule):
    def get_amp_supported_dtype(self):
        return [torch.float16]


backend_registration._setup_privateuseone_for_python_backend(NAME, Module())
torch._C._set_only_lift_cpu_tensors(True)  # torch.tensor(device=...) then copies, visibly.


class DeviceTensor(torch.Tensor):
    is_cuda = True
    __torch_function__ = torch._C._disabled_torch_function_impl

    def __new__(cls, values):
        tensor = cls._make_wrapper_subclass(
            cls,
            values.shape,
            values.stride(),
            values.storage_offset(),
            dtype=values.dtype,
            device=f"{NAME}:0",
        )
        tensor.on_cpu = values
        return tensor

    def tolist(self):
        return self.on_cpu.tolist()

    @classmethod
    def __torch_dispatch__(cls, operation, types, args=(), kwargs=None):
        return Simulation().__torch_dispatch__(operation, types, args, kwargs)


class Simulation(TorchDispatchMode):
    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        name, kwargs = operation.overloadpacket.__name__, dict(kwargs or {})
        placed = {id(t.on_cpu): t for t in tensors_in(args, kwargs) if isinstance(t, DeviceTensor)}
        if kwargs.get("device") is not None:
            stays, kwargs["device"] = kwargs["device"].type == NAME, torch.device("cpu")
        else:
            stays = isinstance(args[0], DeviceTensor) if name == "copy_" else bool(placed)
            if placed and name not in TRANSFERS:
                check_placement(name, args, kwargs)
        args, kwargs = pytree.tree_map_only(DeviceTensor, lambda t: t.on_cpu, (args, kwargs))
        result = operation(*args, **kwargs)
        if not stays:
            return result
        # An operation in place must return the very tensor that it was given.
        given = placed if operation._schema.is_mutable else {}
        return pytree.tree_map_only(
            torch.Tensor, lambda t: given[id(t)] if id(t) in given else DeviceTensor(t), result
        )


def tensors_in(*values):
    return [leaf for leaf in pytree.tree_leaves(values) if isinstance(leaf, torch.Tensor)]


def check_placement(name, args, kwargs):
    """CUDA takes two things from the host: single numbers, and the indices into its tensors."""
    if name in INDEXED and isinstance(args[0], DeviceTensor):
        args = args[2:]
    if any(t.ndim and not isinstance(t, DeviceTensor) for t in tensors_in(args, kwargs)):
        raise RuntimeError(f"{name} got tensors on two devices.")


@contextmanager
def simulated_gpu():
    """Yield the device's name. Backward passes stay in this thread, where the simulation runs."""
    with Simulation(), torch.autograd.set_multithreading_enabled(False):
        yield f"{NAME}:0"
