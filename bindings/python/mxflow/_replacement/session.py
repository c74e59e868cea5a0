"""The InferenceSession that programs get as ONNX Runtime's own."""

import os
from pathlib import Path
from typing import Any

from mxflow import _session
from mxflow._dfp import Dfp, is_dfp
from mxflow._errors import UnsupportedError
from mxflow._files import check_may_overwrite, write_whole
from mxflow._sources import onnx_source


class InferenceSession(_session.InferenceSession):
    """As ONNX Runtime's, it passes over keywords that it does not know, and saves its model as ONNX."""

    def __init__(
        self,
        path_or_bytes: Any,
        sess_options: Any = None,
        providers: Any = None,
        provider_options: Any = None,
        **keywords: Any,
    ) -> None:
        enable_fallback = bool(int(keywords.get("enable_fallback", 1)))
        super().__init__(path_or_bytes, sess_options, providers, provider_options, enable_fallback=enable_fallback)

    def _save(self, dfp: Dfp, source: Any, path: Path) -> None:
        """Other tools go on to read the file, so it is the model as it came."""
        if path.suffix == ".dfp" or isinstance(source, Dfp):
            return super()._save(dfp, source, path)
        if path.suffix == ".ort":
            raise UnsupportedError(f"mxflow cannot write ONNX Runtime's own format to {str(path)!r}")
        name, contents = onnx_source(source)
        if contents is None:
            origin = Path(os.fsdecode(name))
            if len(dfp._sources) > 1 and origin.parent.resolve() != path.parent.resolve():
                raise UnsupportedError(f"{str(origin)!r} has external data, so it can be saved only in its own folder")
            contents = origin.read_bytes()
        if is_dfp(contents):
            return super()._save(dfp, source, path)
        check_may_overwrite(path, contents[:4096], dfp._sources)
        return write_whole(path, [contents])
