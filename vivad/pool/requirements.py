"""What a pool needs beside Viva, and how to get it."""

import os
import shutil
from importlib.util import find_spec
from pathlib import Path

import vivad
from vivad.model.errors import VivaError
from vivad.protocol.extras import install_hint


def require_sdk() -> None:
    if not find_spec("temporalio"):
        raise VivaError("UNAVAILABLE", "Temporal's SDK, the extra `pool`, is not installed", install_hint("pool"))


def find_temporal(given: str | None, paths: list[str]) -> str:
    """The one given, or on the PATH, or that `scripts/check` has put into Viva's checkout."""
    own = Path(vivad.__file__).parents[1] / ".tools/temporal/bin"
    if found := shutil.which(given or "temporal", path=os.pathsep.join([*filter(None, paths), str(own)])):
        return os.path.abspath(found)
    hint = (
        "Get it with `brew install temporal` or `conda install -c conda-forge temporalio-cli`, and give "
        "--temporal FILE if it is not on your PATH. Or name a running one with --address."
    )
    raise VivaError("UNAVAILABLE", f"{given} is not a program" if given else "Temporal is not installed", hint)
