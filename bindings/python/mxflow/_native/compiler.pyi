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
