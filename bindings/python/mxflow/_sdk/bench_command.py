"""mxflow_bench: timing a DFP with the flags of MemryX's mx_bench."""

from mxflow._benchmark import Benchmark
from mxflow._console import Parser, UsageError, argument, parse_count, parse_count_or_zero, run_command
from mxflow._devices import list_devices
from mxflow._dfp import Dfp

_NAME = "mxflow_bench"
_LATENCY_FRAMES = 20
_EXAMPLES = """\
  mxflow_bench -d model.dfp -f 1000   times 1,000 frames of random values
  mxflow_bench --hello                lists the devices"""


def main() -> int:
    return run_command(_NAME, _bench)


def _parse_modules(text: str) -> list[int]:
    return [parse_count_or_zero(part) for part in text.split(",")]


def _bench() -> int:
    parser = Parser(prog=_NAME, description="Times a DFP, with the flags of MemryX's mx_bench.", examples=_EXAMPLES)
    add = parser.add_argument
    add("-d", "--dfp", metavar="FILE", help="the DFP, each of whose models is timed in turn")
    add("-f", "--frames", type=argument(parse_count), default=100, metavar="N", help="how many (default: 100)")
    add("-g", "--group", "--device_ids", dest="modules", type=argument(_parse_modules), metavar="0,2", help="modules")
    add("--device", help="as for mxrun (default: MXFLOW_DEVICE, or else auto)")
    add("--hello", action="store_true", help="list the devices")
    add("-v", "--verbose", action="count", default=0, help="name the threads and streams too")
    options = parser.parse_args()
    if options.hello:
        for device in list_devices():
            print(f"{device.name}: {f'unavailable: {device.problem}' if device.problem else device.detail}")
        return 0
    if options.dfp is None:
        raise UsageError(f"name a DFP with -d (see '{_NAME} --help')")
    dfp = Dfp(options.dfp)
    with Benchmark(dfp, verbose=options.verbose, device=options.device, device_ids=options.modules) as benchmark:
        for index in range(max(len(dfp.models), 1)):
            _, _, fps = benchmark.run(frames=options.frames, model_idx=index)
            _, latency, _ = benchmark.run(frames=min(options.frames, _LATENCY_FRAMES), threading=False, model_idx=index)
            print(f"Ran {options.frames} frames of model {index} on {benchmark.device}")
            print(f"  Average FPS: {fps:.2f}\n  Median latency: {latency:.3f} ms")
    return 0
