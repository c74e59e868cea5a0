"""The options of an InferenceSession, under ONNX Runtime's names."""

from dataclasses import dataclass, field
from enum import IntEnum

from mxflow._limits import Limits


class GraphOptimizationLevel(IntEnum):
    ORT_DISABLE_ALL = 0
    ORT_ENABLE_BASIC = 1
    ORT_ENABLE_EXTENDED = 2
    ORT_ENABLE_LAYOUT = 3
    ORT_ENABLE_ALL = 99


class ExecutionMode(IntEnum):
    ORT_SEQUENTIAL = 0
    ORT_PARALLEL = 1


class ExecutionOrder(IntEnum):
    DEFAULT = 0
    PRIORITY_BASED = 1
    MEMORY_EFFICIENT = 2


@dataclass(slots=True, kw_only=True)
class SessionOptions:
    """Only the first seven change anything. The rest tune parts of ONNX Runtime that mxflow lacks or always has on."""

    intra_op_num_threads: int = 0  # In all. 0 takes the cores that the process may use.
    streams: int = 1  # How many threads' calls of `run` compute at once, each on a share of the threads.
    optimized_model_filepath: str = ""  # Where to write the DFP, which opens faster than the ONNX file.
    limits: Limits | None = None  # For compiling, and then for each frame.
    winograd: bool = True  # False multiplies the plain way: slower, but more exact.
    enable_profiling: bool = False  # Until `end_profiling`.
    profile_file_prefix: str = "onnxruntime_profile_"

    inter_op_num_threads: int = 0
    execution_mode: ExecutionMode = ExecutionMode.ORT_SEQUENTIAL
    execution_order: ExecutionOrder = ExecutionOrder.DEFAULT
    graph_optimization_level: GraphOptimizationLevel = GraphOptimizationLevel.ORT_ENABLE_ALL
    enable_cpu_mem_arena: bool = True
    enable_mem_pattern: bool = True
    enable_mem_reuse: bool = True
    use_deterministic_compute: bool = False
    use_per_session_threads: bool = True
    logid: str = ""
    log_severity_level: int = -1
    log_verbosity_level: int = 0
    _entries: dict[str, str] = field(default_factory=dict, init=False, repr=False)
    _sizes: dict[str, int] = field(default_factory=dict, init=False, repr=False)
    _denoted_sizes: dict[str, int] = field(default_factory=dict, init=False, repr=False)

    def add_session_config_entry(self, key: str, value: str) -> None:
        self._entries[key] = value

    def add_free_dimension_override_by_name(self, name: str, size: int) -> None:
        """The session's inputs and outputs tell that size. It still plans for each shape when it meets it."""
        self._sizes[name] = size

    def add_free_dimension_override_by_denotation(self, name: str, size: int) -> None:
        """The same for the inputs' axes with that denotation, in either case."""
        self._denoted_sizes[name.lower()] = size

    def has_providers(self) -> bool:
        return False

    def get_session_config_entry(self, key: str) -> str:
        return self._entries[key]


@dataclass(slots=True, kw_only=True)
class RunOptions:
    terminate: bool = False  # Setting it, from any thread, ends the runs that have these options with CancelledError.

    only_execute_path_to_fetches: bool = False
    logid: str = ""
    log_severity_level: int = -1
    log_verbosity_level: int = 0

    def add_run_config_entry(self, key: str, value: str) -> None:
        """It has no effect."""
