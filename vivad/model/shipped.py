"""The data folders that ship with the package."""

from pathlib import Path
from typing import Literal

_PACKAGE = Path(__file__).parent.parent
# A wheel holds them under `data`; a checkout keeps them at its top.
_ROOT = _PACKAGE.parent if (_PACKAGE.parent / "pyproject.toml").exists() else _PACKAGE / "data"


def shipped(folder: Literal["config", "systemd", "launchd"]) -> Path:
    return _ROOT / folder
