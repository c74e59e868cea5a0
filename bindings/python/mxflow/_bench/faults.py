"""An error of several lines."""

from collections.abc import Iterable, Sequence

from mxflow._errors import InvalidError


class FaultsError(InvalidError):
    """All that is wrong with an input. The command prints each fault on a line of its own."""

    def __init__(self, faults: Iterable[str]) -> None:
        self.faults = list(faults)
        super().__init__("\n".join(self.faults))


def some_of(names: Sequence[object], most: int = 3) -> str:
    """For a message: the first few, quoted."""
    rest = len(names) - most
    return ", ".join(repr(str(name)) for name in names[:most]) + (f" and {rest} more" if rest > 0 else "")


def listed(faults: Sequence[str], conclusion: str = "", most: int = 8) -> list[str]:
    """The lines for faults of which there may be thousands."""
    rest = [f"and {len(faults) - most} more"] * (len(faults) > most)
    return [*faults[:most], *rest, *[conclusion] * bool(conclusion)]
