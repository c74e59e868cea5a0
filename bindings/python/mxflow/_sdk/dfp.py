"""A DFP that describes its ports as the SDK's does."""

from typing import Any

from mxflow import _dfp
from mxflow._chip_shapes import chip_shape, has_channels_first, sizes_after_batch
from mxflow._errors import UnsupportedError


class Dfp(_dfp.Dfp):
    """Ports are numbered through all of its models."""

    chip_gen = "Cascade+"

    @property
    def num_chips(self) -> int:
        """0 if it is not mapped onto the accelerator."""
        estimate = self.estimate()
        return estimate.chips if estimate else 0

    @property
    def input_ports(self) -> dict[int, dict[str, Any]]:
        return ports_of(self, "inputs")

    @property
    def output_ports(self) -> dict[int, dict[str, Any]]:
        return ports_of(self, "outputs")

    @property
    def num_inports(self) -> int:
        return len(self.input_ports)

    @property
    def num_outports(self) -> int:
        return len(self.output_ports)

    @property
    def input_shapes(self) -> list[list[Any]]:
        return [port["shape"] for port in self.input_ports.values()]

    @property
    def output_shapes(self) -> list[list[Any]]:
        return [port["shape"] for port in self.output_ports.values()]

    @property
    def output_names(self) -> list[str]:
        return [port["layer_name"] for port in self.output_ports.values()]


def ports_of(dfp: _dfp.Dfp, side: str) -> dict[int, dict[str, Any]]:
    if not (models := dfp.models):
        raise UnsupportedError("mxflow cannot list the ports of a DFP from MemryX's compiler")
    ports = []
    for index, model in enumerate(models):
        for port in getattr(model, side):
            sizes = sizes_after_batch(port)
            shape = chip_shape(sizes, has_channels_first(model)) if sizes else port.shape
            names = {"active": True, "model_index": index, "layer_name": port.name}
            ports.append(names | {"shape": shape, "raw_shape": port.shape, "raw_dtype": port.dtype.name})
    return dict(enumerate(ports))
