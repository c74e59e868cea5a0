from collections.abc import Callable
from typing import Any, TypeAlias, TypedDict, type_check_only

from numpy.typing import NDArray

_Port: TypeAlias = tuple[str, str, list[int | str | None] | None]

@type_check_only
class Model(TypedDict):
    name: str
    inputs: list[_Port]
    outputs: list[_Port]
    metadata: tuple[str, str, str, str, str, int, dict[str, str]]
    spatial_axes: list[tuple[int, int, int | None, int | None, bool]]
    preprocessing: tuple[list[float], list[float], bool, int | None] | None

version: str
devices: list[str]

def list_devices() -> list[tuple[str, str, str]]: ...
def check_may_overwrite(path: bytes, new_head: bytes, sources: list[bytes], /) -> None: ...

class Program:
    @staticmethod
    def load(path: bytes, /) -> Program: ...
    @staticmethod
    def borrow(contents: bytes, /) -> Program: ...
    def models(self) -> list[Model]: ...
    def estimate(self, model: int, /) -> tuple[int, float, float, str] | None: ...

class Session:
    def __init__(
        self,
        program: Program,
        device: str,
        model: int,
        threads: int,
        streams: int,
        chips: int,
        half: bool,
        winograd: bool,
        max_memory: int,
        timeout_ms: int,
        /,
    ) -> None: ...
    def model(self) -> Model: ...
    @property
    def device(self) -> str: ...
    @property
    def device_detail(self) -> str: ...
    @property
    def device_note(self) -> str: ...
    def seed(self, seed: int, /) -> None: ...
    @property
    def threads(self) -> int: ...
    @property
    def streams(self) -> int: ...
    def run(self, inputs: list[NDArray[Any]], poll: Callable[[], None] | None, /) -> list[NDArray[Any]]: ...
