"""From a suite's shape and batch to the sizes of a model's inputs."""

from mxflow._bench.subject import OpenShapes
from mxflow._console import spell
from mxflow._errors import InvalidError
from mxflow._model import Model, NodeArg


def input_shapes(model: Model, shape: tuple[int, ...] | None, batch: int | None) -> OpenShapes:
    """A batch is the first size of the first input, and of the others that start as that does."""
    if not model.inputs:
        return {}
    first, *others = model.inputs
    sizes = _first_sizes(model, shape)
    if batch is None:
        return {first.name: sizes} if sizes and None not in sizes else {}
    if len(sizes) < 2 and not (first.shape and _fixed_sizes(first)[0] is None):
        raise InvalidError(f"the input {first.name!r}, [{spell(sizes)}], has no axis for a batch")
    named = {name: size for name, size in zip(first.shape, sizes, strict=False) if isinstance(name, str)}
    shapes = {first.name: [batch, *sizes[1:]]}
    for port in others:
        if port.shape and port.shape[:1] == first.shape[:1] and (len(port.shape) > 1 or port.shape != [1]):
            shapes[port.name] = [
                batch,
                *(named.get(size) if isinstance(size, str) else size for size in port.shape[1:]),
            ]
    return shapes


def _fixed_sizes(port: NodeArg) -> list[int | None]:
    return [size if isinstance(size, int) else None for size in port.shape]


def _first_sizes(model: Model, shape: tuple[int, ...] | None) -> list[int | None]:
    """A shape is all the sizes of the first input, or its spatial ones. An open batch is 1."""
    port = model.inputs[0]
    sizes = [1 if size is None and axis == 0 else size for axis, size in enumerate(_fixed_sizes(port))]
    if shape is None:
        return sizes
    if len(shape) == len(sizes) or not sizes:
        return list(shape)
    axes = [axis.input_axis for axis in model.spatial_axes]
    if len(axes) != len(shape) and len(shape) == 2 and len(sizes) == 4:
        axes = [2, 3] if sizes[1] in (1, 3) else [1, 2]
    if len(axes) != len(shape):
        raise InvalidError(f"the shape {spell(shape)} does not fit the input {port.name!r}, {spell(port.shape)}")
    for axis, size in zip(axes, shape, strict=True):
        sizes[axis] = size
    if None in sizes:
        raise InvalidError(f"the input {port.name!r}, {spell(sizes)}, has other open sizes; give all of them")
    return sizes
