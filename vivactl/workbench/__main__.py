"""The sidebar's process, which the frame starts. Descriptor 3 is where `vivactl ui` looks for a failure."""

import gc
import os
import sys
import traceback
from pathlib import Path

from vivactl.workbench.bench import Bench


def main(home: str, frame: str, start: str) -> None:
    bench = Bench(Path(home), frame, start)
    gc.freeze()  # what the imports made is never garbage, and scanning it would delay a key
    bench.run()
    if bench.failure:
        os.write(3, "".join(traceback.format_exception(bench.failure)).encode())


if __name__ == "__main__":
    main(*sys.argv[1:])
