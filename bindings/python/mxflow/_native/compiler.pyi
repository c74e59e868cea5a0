def compile(
    flags: list[bytes], sources: list[tuple[bytes, bytes | None]], layer_bits: list[tuple[bytes, int]], /
) -> tuple[bytes, list[bytes], str, list[str]]:
    """mxcc's flags, and for each model a path and None, or a name and its bytes.

    The result is the DFP, the files that were read, the summary and the notes.
    """
