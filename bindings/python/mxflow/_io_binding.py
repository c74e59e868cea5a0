"""ONNX Runtime's IOBinding."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from mxflow._errors import Error, InvalidError, UnsupportedError
from mxflow._gpu import to_host
from mxflow._values import OrtValue, array_at, is_gpu

if TYPE_CHECKING:
    from mxflow._session import InferenceSession
    from mxflow._session_options import RunOptions


@dataclass
class _Output:
    value: OrtValue | None = None
    is_callers: bool = False  # Whether each result is copied into `value`, and does not replace it.
    on_gpu: bool = False


class IOBinding:
    """Inputs and outputs that last from run to run. Inputs are read where they lie, when a run starts."""

    def __init__(self, session: InferenceSession) -> None:
        self._session = session
        self._input_names = [port.name for port in session.get_inputs()]
        self._output_names = [port.name for port in session.get_outputs()]
        self._inputs: dict[str, Any] = {}
        self._outputs: dict[str, _Output] = {}

    def bind_cpu_input(self, name: str, arr_on_cpu: Any) -> None:
        if name not in self._input_names:
            self._input_names = [
                port.name for port in (*self._session.get_inputs(), *self._session.get_overridable_initializers())
            ]
            _require(name, self._input_names, "input")
        self._inputs[name] = arr_on_cpu

    def bind_ortvalue_input(self, name: str, ortvalue: OrtValue) -> None:
        self.bind_cpu_input(name, ortvalue)

    def bind_input(
        self, name: str, device_type: str, device_id: int, element_type: Any, shape: Sequence[int], buffer_ptr: int
    ) -> None:
        if is_gpu(device_type):
            raise UnsupportedError(f"input {name!r}: bind OrtValue.from_dlpack(tensor) in place of a GPU's address")
        self.bind_cpu_input(name, array_at(buffer_ptr, element_type, shape))

    def bind_output(
        self,
        name: str,
        device_type: str = "cpu",
        device_id: int = 0,
        element_type: Any = None,
        shape: Sequence[int] | None = None,
        buffer_ptr: int | None = None,
    ) -> None:
        """Without an address, each run gives a new value."""
        _require(name, self._output_names, "output")
        if buffer_ptr is None:
            self._outputs[name] = _Output(on_gpu=is_gpu(device_type))
        elif is_gpu(device_type):
            raise _no_gpu_memory(name)
        elif element_type is None or shape is None:
            raise InvalidError(f"output {name!r}: an address needs an element type and a shape")
        else:
            self.bind_ortvalue_output(name, OrtValue(array_at(buffer_ptr, element_type, shape)))

    def bind_ortvalue_output(self, name: str, ortvalue: OrtValue) -> None:
        _require(name, self._output_names, "output")
        if not isinstance(ortvalue, OrtValue):
            raise TypeError(f"output {name!r}: it must be mxflow's OrtValue, not a {type(ortvalue)}")
        if is_gpu(ortvalue.device_name()):
            raise _no_gpu_memory(name)
        self._outputs[name] = _Output(ortvalue, is_callers=True)

    def get_outputs(self) -> list[OrtValue]:
        """In the order in which they were first bound."""
        return [output.value or OrtValue(None) for output in self._outputs.values()]

    def copy_outputs_to_cpu(self) -> list[Any]:
        return [value.numpy().copy() if value.is_tensor() else value._value for value in self.get_outputs()]

    def clear_binding_inputs(self) -> None:
        self._inputs.clear()

    def clear_binding_outputs(self) -> None:
        self._outputs.clear()

    def synchronize_inputs(self) -> None:
        """A run waits for its inputs."""

    def synchronize_outputs(self) -> None:
        """Outputs are complete when a run returns."""

    def _run(self, session: InferenceSession, options: RunOptions | None) -> None:
        """A failure writes no output."""
        if not self._outputs:
            raise InvalidError("no output is bound")
        on_gpu = any(output.on_gpu for output in self._outputs.values())
        results = session.run(list(self._outputs), self._inputs, options, on_gpu=on_gpu)
        pairs = []
        for (name, output), given in zip(self._outputs.items(), results, strict=True):
            result = given if output.on_gpu else to_host(name, given)
            if output.value is not None and output.is_callers:
                try:
                    output.value._require_room_for(result)
                except Error as error:
                    raise type(error)(f"output {name!r}: {error}") from None
            pairs.append((output, result))
        for output, result in pairs:
            if output.value is not None and output.is_callers:
                output.value.update_inplace(result)
            else:
                output.value = OrtValue(result)


def _require(name: str, names: list[str], kind: str) -> None:
    if name not in names:
        raise InvalidError(f"the model has no {kind} {name!r}; its {kind}s are {names}")


def _no_gpu_memory(name: str) -> UnsupportedError:
    return UnsupportedError(f"output {name!r}: mxflow cannot write into your GPU memory; bind it without an address")
