#!/usr/bin/env python3
"""Damages ONNX models and their DFPs at random, and runs the tools on them within 4 GB and 10 seconds.

Each must work or end with a message, and a damaged DFP that works must give the outputs that it gave before.
"""

import argparse
import filecmp
import os
import random
import resource
import shutil
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

MEMORY = 4 * 10**9
SECONDS = 10
LIMITS = ("--max-memory=3G", "--timeout=4")


def damage(whole: bytes, dice: random.Random) -> bytes:
    """Half of the changes fall near an end, where the structure lies."""
    data = bytearray(whole)
    for _ in range(dice.choice((1, 1, 2, 8))):
        near = dice.randrange(min(len(data), 20_000) or 1)
        at = dice.choice((near, max(len(data) - 1 - near, 0), *[dice.randrange(len(data) or 1)] * 2))
        length = dice.choice((1, 4, 64))
        match dice.randrange(10):
            case 0:
                del data[at:]
            case 1:
                del data[at : at + length]
            case 2:
                data[at:at] = dice.randbytes(length)
            case 3:
                data[at : at + length] = dice.choice((b"\0", b"\xff")) * length
            case _ if data:
                data[at] ^= 1 << dice.randrange(8)
    return bytes(data)


def run(*command: str | Path) -> str:
    """The verdict: "works", "refused", or what went wrong."""

    def cap() -> None:
        resource.setrlimit(resource.RLIMIT_AS, (MEMORY, MEMORY))

    try:
        done = subprocess.run([*command, *LIMITS], capture_output=True, timeout=SECONDS, preexec_fn=cap, check=False)
    except subprocess.TimeoutExpired:
        return "hangs"
    if done.returncode == 1 and b": error: " in done.stderr:
        return "refused"
    return "works" if done.returncode == 0 else f"ends with status {done.returncode}"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", type=Path, nargs="+", help="small ONNX models that run on random inputs")
    parser.add_argument("--count", type=int, default=2000, help="half of them models, and half DFPs")
    parser.add_argument("--bin", type=Path, default=Path("build/bin"))
    given = parser.parse_args()
    verdicts: Counter[tuple[str, str]] = Counter()
    with tempfile.TemporaryDirectory() as name:
        work = Path(name)
        os.environ["MXFLOW_CACHE"] = str(work / "cache")

        def mxrun(program: Path, outputs: Path) -> str:
            return run(given.bin / "mxrun", program, "--frames=1", "--warmup=0", "--output-dir", outputs)

        def compile_and_run(model: Path, stem: Path) -> str:
            verdict = run(given.bin / "mxcc", model, "-o", stem.with_suffix(".dfp"))
            return mxrun(stem.with_suffix(".dfp"), stem) if verdict == "works" else verdict

        for number, model in enumerate(given.models):
            if compile_and_run(model, work / str(number)) != "works":
                sys.exit(f"{model} does not run even undamaged")
        for trial in range(given.count):
            dice = random.Random(trial)
            number = dice.randrange(len(given.models))
            right, outputs = work / str(number), work / "outputs"
            shutil.rmtree(outputs, ignore_errors=True)
            source = right.with_suffix(".dfp") if trial % 2 else given.models[number]
            file = work / f"damaged{source.suffix}"
            file.write_bytes(damage(source.read_bytes(), dice))
            verdict = mxrun(file, outputs) if trial % 2 else compile_and_run(file, outputs)
            names = [output.name for output in right.iterdir()]
            if trial % 2 and verdict == "works" and filecmp.cmpfiles(right, outputs, names, shallow=False)[0] != names:
                verdict = "changes an output"
            if verdict not in ("works", "refused"):
                print(f"trial {trial}, from {given.models[number]}: {verdict}", flush=True)
            verdicts[source.suffix, verdict] += 1
    for (kind, verdict), count in sorted(verdicts.items()):
        print(f"{count:5} {kind} {verdict}")
    return int(any(verdict not in ("works", "refused") for _, verdict in verdicts))


if __name__ == "__main__":
    sys.exit(main())
