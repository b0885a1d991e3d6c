"""The sidebar's process, which the frame starts."""

import gc
import os
import sys
import traceback
from pathlib import Path


def main(home: str, frame: str, start: str) -> None:
    gc.disable()  # what the imports make is never garbage, and scanning it would delay the start and each key
    from vivactl.client import follow_owners_language
    from vivactl.workbench.app import Workbench

    follow_owners_language()
    bench = Workbench(Path(home), frame, start)
    gc.freeze()
    gc.enable()
    bench.run()
    if bench.failure:
        raise bench.failure


if __name__ == "__main__":
    try:
        main(*sys.argv[1:])
    except Exception:
        os.write(3, traceback.format_exc().encode())  # the pane is about to go, so `vivactl ui` prints it
