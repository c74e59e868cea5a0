"""Running the package's commands as a user does."""

import subprocess
import sys

MODULES = {
    "mxbench": "mxflow._bench.command",
    "mxflow_bench": "mxflow._sdk.bench_command",
    "mxflow_nc": "mxflow._sdk.nc_command",
    "mxpredict": "mxflow._dense.command",
    "mxvideo": "mxflow._video.command",
}


def line(name, *arguments):
    return [
        sys.executable,
        "-c",
        f"import sys, {MODULES[name]} as command; sys.exit(command.main())",
        *map(str, arguments),
    ]


def run(name, *arguments, status=0):
    done = subprocess.run(line(name, *arguments), capture_output=True, text=True, timeout=300)
    assert done.returncode == status, done.stdout + done.stderr
    assert "Traceback" not in done.stderr
    return done
