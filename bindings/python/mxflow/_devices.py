"""The devices of this system."""

from dataclasses import dataclass

from mxflow._native import core


@dataclass(frozen=True)
class DeviceInfo:
    name: str  # What `device=` takes, such as "cpu" or "opencl:0".
    detail: str
    problem: str  # Why it cannot be used. Empty if it can.


def list_devices() -> list[DeviceInfo]:
    """It loads their drivers."""
    return [DeviceInfo(*device) for device in core.list_devices()]
