"""A session's profile, as the trace that ONNX Runtime writes."""

import json
import os
import time
from pathlib import Path

from mxflow._native import core
from mxflow._runner import Runner


class Profile:
    def __init__(self, prefix: str) -> None:
        self.start_ns = time.time_ns()
        self._stem = f"{prefix}_{time.strftime('%Y-%m-%d_%H-%M-%S')}"
        self._logs: list[tuple[float, str, core.LayerLog]] = []

    def follow(self, runner: Runner, provider: str) -> None:
        """No frame may be running on it."""
        self._logs.append(((time.time_ns() - self.start_ns) / 1000, provider, core.LayerLog(runner.session)))

    def write(self) -> str:
        """Returns the name of a new file."""
        events = [
            {
                "cat": "Node",
                "pid": os.getpid(),
                "tid": stream,
                "dur": round(duration),
                "ts": round(origin + start),
                "ph": "X",
                "name": f"{name}_kernel_time",
                "args": {"op_name": operators, "provider": provider, "kernel": kernel},
            }
            for origin, provider, log in self._logs
            for name, operators, kernel, stream, start, duration in log.take()
        ]
        path = Path(f"{self._stem}_{self.start_ns % 10**9:09}.json")
        with path.open("x") as file:
            json.dump(events, file)
        return str(path)
