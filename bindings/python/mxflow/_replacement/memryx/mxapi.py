"""The SDK's binding of its C++ runtime."""

from dataclasses import dataclass

from mxflow import MxAccl, MxAcclMT
from mxflow._sdk_options import ClientOptions

__all__ = ["ClientOptions", "MxAccl", "MxAcclMT", "SchedulerOptions"]


@dataclass
class SchedulerOptions:
    """They have no effect. These are not the fields of memryx.SchedulerOptions."""

    frame_limit: int = 20
    time_limit: int = 250
    ifmap_queue_size: int = 16
    ofmap_queue_size: int = 21
    autoclock_enabled: bool = False
    autoclock_power_limit_mw: int = 11500
    autoclock_check_fps_saturation: bool = False
    autoclock_sample_interval_ms: int = 50
    autoclock_num_samples: int = 6
