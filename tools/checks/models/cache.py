"""Where fetched and exported models are kept between runs."""

import os
from pathlib import Path

from huggingface_hub import hf_hub_download

ROOT = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "mxflow"
HUB = ROOT / "hub"
EXPORTS = ROOT / "exports"


def fetch(repository: str, file: str) -> Path:
    """Returns a file of a Hugging Face repository, which is downloaded the first time."""
    return Path(hf_hub_download(repository, file, cache_dir=HUB))
