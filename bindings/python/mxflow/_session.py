"""ONNX Runtime's interface."""

import copy
import os
import warnings
import weakref
from collections.abc import Callable, Mapping, Sequence
from functools import cache, partial
from pathlib import Path
from typing import Any

from mxflow._background import Callback, run_in_background
from mxflow._compiler import open_program, read_declarations, target_for
from mxflow._dfp import Dfp
from mxflow._errors import CancelledError, Error, InvalidError, UnsupportedError
from mxflow._forms import tensor_form
from mxflow._gpu import to_gpu, to_host
from mxflow._io_binding import IOBinding
from mxflow._model import ModelMetadata, NodeArg
from mxflow._profile import Profile
from mxflow._providers import CPU, CUDA, Provider, Providers, Request, provider_for, requests
from mxflow._runner import Runner
from mxflow._session_options import RunOptions, SessionOptions
from mxflow._state import State
from mxflow._trial import Trial, tolerance_for
from mxflow._values import OrtValue

_ON_CPU = Provider(CPU, {})


def get_available_providers() -> list[str]:
    """Only the CPU. Programs pass this list on whole, and must not get the accelerator's arithmetic unasked."""
    return [CPU]


def get_device() -> str:
    return "CPU"


def set_default_logger_severity(level: int) -> None:
    """mxflow keeps no log."""


class InferenceSession:
    """Runs an ONNX model or a DFP, given as a path, as bytes or as a Dfp. Any threads may call `run` at once.

    The first provider that mxflow has is used: "CPUExecutionProvider", "CUDAExecutionProvider" with the options
    `device_id`, `half` and `use_tf32`, "OpenCLExecutionProvider" with the first two, "MxaExecutionProvider" for the
    accelerator, or "MxaSimExecutionProvider" for its simulator. ONNX Runtime's own SessionOptions and RunOptions work
    too.

    If CUDA cannot be opened, the next provider is. With the CPU listed after it, the first frame runs on both, and
    unless they agree the session goes on with the CPU. Each gives a warning.
    """

    def __init__(
        self,
        path_or_bytes: Any,
        sess_options: SessionOptions | None = None,
        providers: Providers | None = None,
        provider_options: Sequence[Mapping[Any, Any]] | None = None,
        *,
        disabled_optimizers: Sequence[str] | None = None,
        enable_fallback: bool = True,
    ) -> None:
        # Libraries read these three, and the properties below, under ONNX Runtime's private names.
        self._model_path = os.fspath(path_or_bytes) if isinstance(path_or_bytes, str | os.PathLike) else None
        self._model_bytes = path_or_bytes if isinstance(path_or_bytes, bytes) else None
        self._sess_options = options = sess_options or SessionOptions()
        self._enable_fallback = enable_fallback
        self._profile = Profile(options.profile_file_prefix) if options.enable_profiling else None
        self._source = Path(self._model_path).absolute() if self._model_path else self._model_bytes
        dfp = self._open(path_or_bytes, providers, provider_options)
        self._sizes = self._overridden_sizes()
        if self._profile is not None:
            weakref.finalize(self, self._profile.write)
        if options.optimized_model_filepath:
            self._save(dfp, path_or_bytes, Path(options.optimized_model_filepath))
        if (count := len(dfp.models)) > 1:
            warnings.warn(
                f"the DFP holds {count} models, and the session runs the first; SyncAccl runs any", stacklevel=2
            )

    def run(
        self,
        output_names: Sequence[str] | None,
        input_feed: Mapping[str, Any],
        run_options: RunOptions | None = None,
        *,
        state: State | None = None,
        on_gpu: bool = False,
    ) -> list[Any]:
        """The named outputs, or all that no state carries. A sequence is a list, and an absent optional is None.

        A carried input that is fed sets the state, and one that isn't comes from it. A failure leaves it as it was.

        With CUDA, an input may be any tensor on the GPU that has `__dlpack__`, and `on_gpu` gives GpuTensors in place
        of arrays. Sequences stay on the host.
        """
        if not on_gpu:
            return self._run(output_names, input_feed, run_options, state, False)
        if self._gpu is None:
            raise InvalidError(f"on_gpu needs a session on {CUDA}, and this one is on {self._provider.name}")
        return [to_gpu(value, self._gpu) for value in self._run(output_names, input_feed, run_options, state, True)]

    def run_async(
        self,
        output_names: Sequence[str] | None,
        input_feed: Mapping[str, Any],
        callback: Callback,
        user_data: Any,
        run_options: RunOptions | None = None,
    ) -> None:
        """Another thread calls `callback(outputs, user_data, error)`. The inputs must stay as they are until then."""
        run_in_background(partial(self.run, output_names, dict(input_feed), run_options), callback, user_data)

    def run_with_ort_values(
        self,
        output_names: Sequence[str] | None,
        input_dict_ort_values: Mapping[str, OrtValue],
        run_options: RunOptions | None = None,
    ) -> list[OrtValue]:
        return [OrtValue(value) for value in self.run(output_names, input_dict_ort_values, run_options)]

    def io_binding(self) -> IOBinding:
        return IOBinding(self)

    def run_with_iobinding(self, iobinding: IOBinding, run_options: RunOptions | None = None) -> None:
        iobinding._run(self, run_options)

    def _run(
        self,
        output_names: Sequence[str] | None,
        feed: Mapping[str, Any],
        run_options: RunOptions | None,
        state: State | None,
        on_gpu: bool,
    ) -> list[Any]:
        if not feed.keys() <= self._input_names and (other := self._overriding(feed)) is not None:
            return other._run(output_names, feed, run_options, state, on_gpu)
        if self._gpu is not None:
            feed = {name: value._value if isinstance(value, OrtValue) else value for name, value in feed.items()}
        wanted = self._indices_of(output_names) if output_names else None
        poll = None
        if run_options is not None:
            poll = partial(_heed, run_options)
            poll()
        if self._trial is not None and (outputs := self._run_trial(feed, state, poll)) is not None:
            carried = state._carried.input_of if state is not None else {}
            return [outputs[index] for index in wanted or self._indices_of(self._names_but(carried))]
        if self._gpu is not None and self._runner.gpu is None:
            feed, on_gpu = {name: to_host(name, value) for name, value in feed.items()}, False
        if state is None:
            outputs = self._runner.run(self._runner.in_order(feed), poll, on_gpu)
            return outputs if wanted is None else [outputs[index] for index in wanted]
        outputs = self._runner.run_with_state(feed, state, poll, on_gpu)
        input_of = state._carried.input_of
        return [
            state.read(input_of[name]) if name in input_of else outputs[self._output_index[name]]
            for name in output_names or self._names_but(input_of)
        ]

    def new_state(self, carry: Mapping[str, str] | None = None, *, hold: Sequence[str] = ()) -> State:
        """A state that carries outputs to inputs, by their names. The inputs in `hold` stay as they were last fed.

        By default it pairs `present*` outputs with `past*` inputs, and holds those left for cross-attention.
        """
        if isinstance(hold, str):
            raise TypeError(f"hold must be a list, such as [{hold!r}]")
        return self._runner.new_state(carry, hold)

    def get_inputs(self) -> list[NodeArg]:
        return [port._with_sizes(self._sizes) for port in self._runner.model.inputs]

    def get_outputs(self) -> list[NodeArg]:
        return [port._with_sizes(self._sizes) for port in self._runner.model.outputs]

    def get_providers(self) -> list[str]:
        return [self._provider.name]

    def set_providers(
        self, providers: Sequence[Any] | None = None, provider_options: Sequence[Any] | None = None
    ) -> None:
        """For another device it opens the model again, and earlier states end. No run may be under way."""
        if self._is_on(providers, provider_options):
            return
        if self._source is None:
            raise UnsupportedError("only a session that was opened from a path or from bytes can change its device")
        self._open(self._source, providers, provider_options)

    def enable_fallback(self) -> None:
        self._enable_fallback = True

    def disable_fallback(self) -> None:
        """A GPU that cannot be opened, or that fails the check of its first frame, then gives an error."""
        self._enable_fallback = False

    def end_profiling(self) -> str:
        """Writes the trace and returns its path, which is empty unless the options enabled profiling."""
        return self._profile.write() if self._profile else ""

    def get_profiling_start_time_ns(self) -> int:
        return self._profile.start_ns if self._profile else 0

    def get_provider_options(self) -> dict[str, dict[str, str]]:
        return {self._provider.name: dict(self._provider.settings)}

    def get_overridable_initializers(self) -> list[NodeArg]:
        """The initializers that are also inputs. The first run that feeds some of them compiles the model for that."""
        defaults, _ = read_declarations(self._source)
        return [NodeArg(name, tensor_form(element), list(shape)) for name, element, shape in defaults]

    def get_modelmeta(self) -> ModelMetadata:
        return self._runner.model.metadata

    def get_session_options(self) -> SessionOptions:
        return self._sess_options

    @property
    def _providers(self) -> list[str]:
        return self.get_providers()

    @property
    def _provider_options(self) -> dict[str, dict[str, str]]:
        return self.get_provider_options()

    def _open(
        self,
        source: Any,
        providers: Providers | None,
        provider_options: Sequence[Mapping[Any, Any]] | None,
        inputs: Sequence[str] | None = None,
    ) -> Dfp:
        """A failure leaves the session as it was."""
        options = self._sess_options
        limits = getattr(options, "limits", None)
        compiled = cache(lambda target: open_program(source, target=target, limits=limits, inputs=inputs))
        for index, request in enumerate(requests(providers, provider_options)):
            if index == 0:
                first = request
            dfp = compiled(target_for(request.family))
            try:
                provider = provider_for(request)
                runner = _open(dfp, provider, options)
                break
            except Error as error:
                if request.name != CUDA or not request.later or not self._enable_fallback:
                    raise
                warnings.warn(f"mxflow cannot use {CUDA}, and passes it over: {error}", stacklevel=3)
        if self._profile is not None:
            self._profile.follow(runner, provider.name)
        self._first_request: Request = first
        self._provider, self._runner = provider, runner
        self._input_names = {port.name for port in runner.model.inputs}
        self._variants: dict[frozenset[str], InferenceSession] = {}  # By the initializers that they take as inputs.
        self._output_index = {port.name: index for index, port in enumerate(runner.model.outputs)}
        self._gpu = runner.gpu  # It stays if the CPU takes over.
        self._trial: Trial | None = None
        if request.name == CUDA and CPU in request.later:
            tolerance = tolerance_for(
                has_fewer_bits=provider.has("half") or provider.has("use_tf32"),
                rounds_values=dfp._program.rounds_values(),
            )
            self._trial = Trial(runner, partial(_open, dfp, _ON_CPU, options), tolerance)
        return dfp

    def _overridden_sizes(self) -> dict[str | tuple[str, int], int]:
        sizes = dict(getattr(self._sess_options, "_sizes", {}))
        if denoted := getattr(self._sess_options, "_denoted_sizes", {}):
            _, axes = read_declarations(self._source)
            sizes |= {(name, axis): denoted[word.lower()] for name, axis, word in axes if word.lower() in denoted}
        return sizes

    def _overriding(self, feed: Mapping[str, Any]) -> "InferenceSession | None":
        """The session that takes the feed's further names as inputs, if they are overridable initializers."""
        names = frozenset(feed.keys() - self._input_names)
        if names not in self._variants:
            if not names <= {port.name for port in self.get_overridable_initializers()}:
                return None
            other = copy.copy(self)
            inputs = [*(port.name for port in self._runner.model.inputs), *sorted(names)]
            other._open(self._source, [self._provider.name], [self._provider.settings], inputs)
            self._variants[names] = other
        return self._variants[names]

    def _is_on(self, providers: Providers | None, provider_options: Sequence[Mapping[Any, Any]] | None) -> bool:
        first = next(requests(providers, provider_options))
        return first == self._first_request or provider_for(first) == self._provider

    def _save(self, dfp: Dfp, source: Any, path: Path) -> None:
        dfp.write(path)

    def _run_trial(
        self, feed: Mapping[str, Any], state: State | None, poll: Callable[[], None] | None
    ) -> list[Any] | None:
        """All of the outputs, or None if another thread's frame was the first."""
        if (trial := self._trial) is None:
            return None
        with trial.lock:
            if self._trial is None:
                return None
            verdict = trial.run(feed, state, poll, may_fall_back=self._enable_fallback)
            if verdict.fault is not None and self._profile is not None:
                self._profile.follow(verdict.runner, CPU)
            self._provider = self._provider if verdict.fault is None else _ON_CPU
            self._runner, self._trial = verdict.runner, None if verdict.is_final else trial
        if verdict.fault is not None:
            warnings.warn(
                f"{CUDA} failed the check of its first frame, so the session goes on with the CPU: {verdict.fault}",
                stacklevel=4,
            )
        return verdict.outputs

    def _names_but(self, carried: Mapping[str, str]) -> list[str]:
        return [port.name for port in self._runner.model.outputs if port.name not in carried]

    def _indices_of(self, names: Sequence[str]) -> list[int]:
        if isinstance(names, str):
            raise TypeError(f"output_names must be a list, such as [{names!r}]")
        try:
            return [self._output_index[name] for name in names]
        except KeyError as error:
            raise InvalidError(f"the model has no output {error}; its outputs are {list(self._output_index)}") from None


def _heed(options: RunOptions) -> None:
    if options.terminate:
        raise CancelledError("the run was terminated")


def _open(dfp: Dfp, provider: Provider, options: SessionOptions) -> Runner:
    return Runner(
        dfp,
        0,
        provider.device,
        options.intra_op_num_threads,
        getattr(options, "streams", 1),
        half=provider.has("half"),
        tf32=provider.has("use_tf32"),
        limits=getattr(options, "limits", None),
        winograd=getattr(options, "winograd", True),
    )
