#!/usr/bin/env python3
"""Races mxvideo's pipeline against the usual OpenCV and ONNX Runtime script, or follows its memory.

It needs mxflow[video], onnxruntime and opencv-python-headless. The model is an export of YOLOX, and the videos pan
over a photo. Each run is a new process, timed from opening the videos to closing the outputs, with the model loaded.
"""

import argparse
import json
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import zip_longest
from pathlib import Path
from typing import Any

import av
import numpy as np
from PIL import Image

SOURCES = 4
MIN_SCORE, MAX_OVERLAP = 0.25, 0.45
# "loop" takes the files in turn, with the libraries' own threads. "threads" has one for each file, and they have none.
RIVALS = ("loop", "threads")
MOST_GROWTH_MIB = 8


def write_video(path: Path, photo: Path, size: tuple[int, int], frames: int, seed: int) -> None:
    """H.264 with a camera's noise, at 3 Mbit/s for 720p."""
    width, height = size
    scene = np.asarray(Image.open(photo).convert("RGB").resize((width * 5 // 4, height * 5 // 4)))
    noise = np.random.default_rng(seed).integers(0, 8, (height + 64, width + 64, 1), np.uint8)
    with av.open(str(path), "w") as container:
        stream = container.add_stream("libx264", 30, {"preset": "veryfast"})
        stream.width, stream.height, stream.bit_rate = width, height, round(3e6 * width * height / (1280 * 720))
        for index in range(frames):
            top, left = (
                round(side / 8 * (1 + np.sin(seed + index / pace)))
                for side, pace in zip(size[::-1], (50, 80), strict=True)
            )
            picture = np.minimum(scene[top:, left:][:height, :width], 248)
            picture += noise[index * 7 % 64 :, index * 13 % 64 :][:height, :width]
            container.mux(stream.encode(av.VideoFrame.from_ndarray(picture)))
        container.mux(stream.encode())


def repeat_video(source: Path, path: Path, times: int) -> None:
    with av.open(str(source)) as short, av.open(str(path), "w") as long:
        stream = long.add_stream_from_template(short.streams.video[0])
        packets = [(bytes(p), p.pts, p.dts, p.duration, p.is_keyframe) for p in short.demux() if p.size]
        span = sum(duration for _, _, _, duration, _ in packets)
        for turn in range(times):
            for contents, pts, dts, duration, is_keyframe in packets:
                packet = av.Packet(contents)
                packet.pts, packet.dts, packet.duration = pts + turn * span, dts + turn * span, duration
                packet.stream, packet.is_keyframe = stream, is_keyframe
                packet.time_base = short.streams.video[0].time_base
                long.mux(packet)


class Yolox:
    """The usual script's detector. Only the rows that pass the least score are decoded."""

    def __init__(self, model: str, is_single_threaded: bool) -> None:
        import cv2
        import onnxruntime

        options = onnxruntime.SessionOptions()
        if is_single_threaded:
            options.intra_op_num_threads = 1
            cv2.setNumThreads(1)
        self.cv2 = cv2
        self._session = onnxruntime.InferenceSession(model, options)
        port = self._session.get_inputs()[0]
        self._name, (_, _, self._height, self._width) = port.name, port.shape
        cells = [(x, y, s) for s in (8, 16, 32) for y in range(self._height // s) for x in range(self._width // s)]
        self._cells = np.array(cells, np.float32)

    def __call__(self, frame: Any) -> list[tuple[list[float], float, int]]:
        scale = min(self._height / frame.shape[0], self._width / frame.shape[1])
        small = self.cv2.resize(frame, (int(frame.shape[1] * scale), int(frame.shape[0] * scale)))
        padded = np.full((self._height, self._width, 3), 114, np.uint8)
        padded[: small.shape[0], : small.shape[1]] = small
        tensor = np.ascontiguousarray(padded.transpose(2, 0, 1)[None], np.float32)
        rows = self._session.run(None, {self._name: tensor})[0][0]
        likely = rows[:, 4] > MIN_SCORE
        rows, cells = rows[likely], self._cells[likely]
        classes, scores = rows[:, 5:].argmax(1), rows[:, 5:].max(1) * rows[:, 4]
        centres, sizes = (rows[:, :2] + cells[:, :2]) * cells[:, 2:], np.exp(rows[:, 2:4]) * cells[:, 2:]
        corners = (centres - sizes / 2) / scale
        rectangles = np.hstack([corners, sizes / scale])
        kept = self.cv2.dnn.NMSBoxesBatched(rectangles, scores, classes, MIN_SCORE, MAX_OVERLAP) if len(rows) else []
        boxes = np.hstack([corners, corners + sizes / scale])
        return [(boxes[index].tolist(), float(scores[index]), int(classes[index])) for index in kept]


def usual_script(detect: Yolox, video: Path, output: Path | None, lines: Any) -> Iterator[None]:
    """It pauses after each frame."""
    cv2 = detect.cv2
    capture = cv2.VideoCapture(str(video))
    size = int(capture.get(cv2.CAP_PROP_FRAME_WIDTH)), int(capture.get(cv2.CAP_PROP_FRAME_HEIGHT))
    writer = output and cv2.VideoWriter(str(output), cv2.VideoWriter_fourcc(*"mp4v"), 30, size)
    while (frame := capture.read()[1]) is not None:
        found = detect(frame)
        results = [{"class": number, "score": score, "box": box} for box, score, number in found]
        lines.write(json.dumps({"name": video.name, "found": results}).encode() + b"\n")
        if writer:
            for box, score, number in found:
                left, top, right, bottom = map(int, box)
                cv2.rectangle(frame, (left, top), (right, bottom), (0, 255, 0), 2)
                cv2.putText(frame, f"{number} {score:.2f}", (left, top), cv2.FONT_HERSHEY_SIMPLEX, 0.6, (0, 255, 0))
            writer.write(frame)
        yield
    if writer:
        writer.release()


def run_rival(rival: str, detect: Yolox, videos: list[Path], output: Path | None, jsonl: Path) -> None:
    with jsonl.open("wb") as lines:  # Threads cannot share a text file.
        scripts = [
            usual_script(detect, video, output and output.with_stem(f"out-{index}"), lines)
            for index, video in enumerate(videos)
        ]
        if rival == "loop":
            list(zip_longest(*scripts))
        else:
            with ThreadPoolExecutor(len(scripts)) as pool:
                list(pool.map(list, scripts))


def be_worker(engine: str, model: str, folder: Path, draws: bool) -> None:
    videos, jsonl = sorted(folder.glob("in-*")), folder / "out.jsonl"
    output = folder / "out.mp4" if draws else None
    run: Callable[[], object]
    if engine == "mxflow":
        import mxflow

        dfp = mxflow.Dfp(folder / "model.dfp")
        mxflow.VideoRunner(dfp, videos, frames=1).run()  # Imports PyAV, and loads the model.

        def run() -> None:
            mxflow.VideoRunner(dfp, videos, output, jsonl, device="cpu").run()

    else:
        detect = Yolox(model, engine == "threads")
        detect(np.zeros((720, 1280, 3), np.uint8))
        run = partial(run_rival, engine, detect, videos, output, jsonl)
    start, start_cpu = time.perf_counter(), time.process_time()
    run()
    seconds, cpu = time.perf_counter() - start, time.process_time() - start_cpu
    found = [len(json.loads(line)["found"]) for line in jsonl.read_text().splitlines()]
    frames = len(found)
    print(json.dumps({"frames": frames, "fps": frames / seconds, "cpu": 1000 * cpu / frames, "boxes": sum(found)}))


def race(options: argparse.Namespace, folder: Path) -> None:
    import mxflow

    task = mxflow.Task("detect", min_score=MIN_SCORE, max_overlap=MAX_OVERLAP)
    dfp = mxflow.Dfp(options.program) if options.program else mxflow.NeuralCompiler(options.model, task=task).run()
    dfp.write(folder / "model.dfp")
    for index in range(SOURCES):
        write_video(folder / f"in-{index}.mp4", options.photo, (1280, 720), options.frames, index)
    engines = ("mxflow", *RIVALS)
    print("| Output | Engine | Frames/s | CPU ms/frame | Boxes | mxflow's ratio (least to most) | By CPU time |")
    print("|---|---|---|---|---|---|---|")
    for draws in (False, True):
        runs: dict[str, list[dict[str, float]]] = {engine: [] for engine in engines}
        for turn in range(options.rounds):
            for engine in engines[:: -1 if turn % 2 else 1]:
                command = [sys.executable, __file__, "worker", engine, options.model, folder, *["--draws"] * draws]
                runs[engine].append(json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout))
                if runs[engine][-1]["frames"] != SOURCES * options.frames:
                    raise SystemExit(f"{engine} lost frames")
        for engine, theirs in runs.items():
            fps, cpu, boxes = (statistics.median(run[key] for run in theirs) for key in ("fps", "cpu", "boxes"))
            ratios = [own["fps"] / other["fps"] for own, other in zip(runs["mxflow"], theirs, strict=True)]
            ratio = f"{statistics.median(ratios):.2f} ({min(ratios):.2f} to {max(ratios):.2f})"
            by_cpu = cpu / statistics.median(run["cpu"] for run in runs["mxflow"])
            output = "Video and JSON" if draws else "JSON"
            print(f"| {output} | {engine} | {fps:.1f} | {cpu:.2f} | {boxes:.0f} | {ratio} | {by_cpu:.2f} |", flush=True)


def resident_mebibytes() -> float:
    found = re.search(r"^VmRSS:\s*(\d+) kB", Path("/proc/self/status").read_text(), re.MULTILINE)
    assert found is not None
    return int(found[1]) / 1024


def small_detector() -> Any:
    """From 1 to 8 boxes a frame, for next to no time."""
    import onnx.parser

    import mxflow

    model = onnx.parser.parse_model("""<ir_version: 10, opset_import: ["": 18],
                                       metadata_props: ["mxflow.task": "detect"]>
        small (uint8[h, w, 3] picture) => (float[n, 4] boxes, float[n] scores, int64[n] classes)
        <int64[2] start = {0, 0}, int64[2] end = {8, 4}, int64[1] two = {2}, int64[1] one = {1}, float full = {255},
         float[4] far = {0, 0, 60, 60}, int64[1] eight = {8}, int64[2] all = {0, 1}> {
            corner = Slice(picture, start, end)
            levels = Cast<to = 1>(corner)
            sides = ReduceMean<keepdims = 0>(levels, two)
            candidates = Add(sides, far)
            means = ReduceMean<keepdims = 0>(sides, one)
            shares = Div(means, full)
            sum = ReduceSum<keepdims = 0>(sides, all)
            whole = Cast<to = 7>(sum)
            spare = Mod(whole, eight)
            count = Add(spare, one)
            scores, classes = TopK(shares, count)
            boxes = Gather(candidates, classes)
        }""")
    return mxflow.NeuralCompiler(model).run()


def follow_memory(options: argparse.Namespace, folder: Path) -> None:
    import mxflow

    write_video(folder / "short.mp4", options.photo, options.size, 250, 0)
    repeat_video(folder / "short.mp4", folder / "long.mp4", -(-options.frames // (250 * SOURCES)))
    program = options.program or small_detector()
    video = mxflow.VideoRunner(program, [folder / "long.mp4"] * SOURCES, folder / options.output, folder / "out.jsonl")
    tenths, peak = [], 0.0
    for done, _ in enumerate(video, 1):
        if done % 100 == 0:
            peak = max(peak, resident_mebibytes())
        if done % (options.frames // 10) == 0:
            tenths.append(peak)
            print(f"{done:>7} frames: at most {peak:.1f} MiB", flush=True)
            peak = 0.0
    growth = max(tenths[1:]) - tenths[0]
    print(f"{growth:+.1f} MiB after the first tenth")
    if growth > MOST_GROWTH_MIB:
        raise SystemExit(f"that is more than {MOST_GROWTH_MIB} MiB")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    modes = parser.add_subparsers(dest="mode", required=True)
    mode = modes.add_parser("race", help="four 720p files at once, in alternating rounds")
    mode.add_argument("model", help="YOLOX, as its own script exports it")
    mode.add_argument("photo", type=Path, help="with something to detect")
    mode.add_argument("--frames", type=int, default=90, help="of each file")
    mode.add_argument("--program", help="a DFP of that model, such as one in int8 (default: float32)")
    mode.add_argument("--rounds", type=int, default=3)
    mode = modes.add_parser("memory", help="resident memory, while four files are annotated")
    mode.add_argument("photo", type=Path)
    mode.add_argument("--program", help="a DFP with a task (default: a small one, for speed)")
    mode.add_argument("--frames", type=int, default=100000, help="in all")
    mode.add_argument("--size", type=lambda text: tuple(map(int, text.split("x"))), default="256x144")
    mode.add_argument("--output", default="out.mkv", help="its ending picks the format")
    mode = modes.add_parser("worker")
    mode.add_argument("engine")
    mode.add_argument("model")
    mode.add_argument("folder", type=Path)
    mode.add_argument("--draws", action="store_true")
    options = parser.parse_args()
    if options.mode == "worker":
        be_worker(options.engine, options.model, options.folder, options.draws)
        return
    with tempfile.TemporaryDirectory() as folder:
        (race if options.mode == "race" else follow_memory)(options, Path(folder))


if __name__ == "__main__":
    main()
