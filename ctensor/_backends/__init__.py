"""The devices that can hold a tensor."""

from ctensor._backends import cpu, cuda
from ctensor._storage import Backend
from ctensor.devices import CPU, Device, as_device


def backend_for(device: Device | str | int) -> Backend:
    if device is CPU or (type(device) is str and device == "cpu"):
        return cpu.backend
    device = as_device(device)
    kind = device.type
    if kind == "cpu":
        return cpu.backend
    if kind == "cuda":
        return cuda.backend_for(device.index)
    raise RuntimeError(f"ctensor has no back end for '{kind}' devices: use 'cpu' or 'cuda'")
