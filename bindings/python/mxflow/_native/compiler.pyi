from mxflow._native.core import Compiled

def compile(
    flags: list[bytes],
    sources: list[tuple[bytes, bytes | None]],
    layer_bits: list[tuple[bytes, int]],
    may_keep: bool,
    /,
) -> tuple[Compiled, str]:
    """mxcc's flags, and for each model a path and None, or a name and its bytes. The text is the summary.

    `may_keep` puts the program of a single model into the cache.
    """

def read_declarations(
    source: tuple[bytes, bytes | None], /
) -> tuple[list[tuple[str, str, list[int]]], list[tuple[str, int, str]]]:
    """The overridable initializers, with element types and shapes; and the inputs' axes that have a denotation."""
