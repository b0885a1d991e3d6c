"""Compiles `vivactl mcp` for confined runs, which cannot save bytecode.

`uv tool install` compiles nothing, and without bytecode each run's server takes three times the CPU to start.
"""

import os
import subprocess
import sys
import threading
from functools import cache
from importlib.util import find_spec


@cache
def compile_mcp_server() -> None:
    sdk = find_spec("mcp")
    if sdk and sdk.cached and not os.path.exists(sdk.cached):
        argv = [sys.executable, "-EP", "-c", "import vivactl.mcp"]
        threading.Thread(target=subprocess.run, args=(argv,), kwargs={"capture_output": True}, daemon=True).start()
