"""What stands in for other packages. The folders here are imported under their own names."""


def replace_onnxruntime() -> None:
    """Later imports of `onnxruntime` give mxflow, here and in the children that `multiprocessing` starts."""
    # Its imports would slow every start of mxflow.
    from mxflow._replacement import finder

    finder.install("onnxruntime")


def replace_memryx() -> None:
    """The same for `memryx`."""
    from mxflow._replacement import finder

    finder.install("memryx")
