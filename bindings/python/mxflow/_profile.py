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
        self.path = ""
        self._stem = f"{prefix}_{time.strftime('%Y-%m-%d_%H-%M-%S')}"
        self._logs: list[tuple[float, str, core.LayerLog]] = []

    def follow(self, runner: Runner, provider: str) -> None:
        """No frame may be running on it."""
        if not self.path:
            self._logs.append(((time.time_ns() - self.start_ns) / 1000, provider, core.LayerLog(runner.session)))

    def write(self) -> str:
        """Returns the name of a new file, or of the one that it wrote before."""
        if not self.path:
            path = Path(f"{self._stem}_{self.start_ns % 10**9:09}.json")
            with path.open("x") as file:
                json.dump(self._take_events(), file)
            self.path = str(path)
        return self.path

    def _take_events(self) -> list[dict[str, object]]:
        return [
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
