"""Many runs through one daemon, which must not grow: `cd tests && python -m faults.endurance --runs 20000`."""

import argparse
import json
import os
import tempfile
from pathlib import Path

import psutil

from support.harness import Viva, until

# Mostly plain; some leave files and processes behind, fail, have a check, or are unconfined.
MIX = [
    *[{"text": "true"}] * 15,
    {"text": "echo out; exit 1"},
    {"text": 'mkdir "$TMPDIR/a"; echo >"$TMPDIR/a/b"'},
    {"text": "(sleep 60 &)"},
    {"text": "true", "check": "true"},
    {"text": 'echo >"$TMPDIR/a"; (sleep 60 &)', "no_sandbox": True},
]


def measure(viva):
    daemon = psutil.Process(viva.process.pid)
    return {
        "memory_mib": round(daemon.memory_info().rss / 2**20, 1),
        "descriptors": daemon.num_fds(),
        "children": len(daemon.children()),  # zombies included; the proxy, and what keeps the machine awake, may stay
        "temporary_files": sum(1 for _ in viva.home.glob("runs/**/tmp")) + len(os.listdir(viva.env["TMPDIR"])),
    }


def endure(viva, runs, batch):
    """Measurements after each batch. The first is the baseline, with caches and imports warm."""
    (viva.root / "tmp").mkdir()
    viva.env["TMPDIR"] = str(viva.root / "tmp")
    viva.start().member("dev")
    viva.call("config.set", key="max_running", value=8)
    for _ in range(runs // batch):
        viva.call("run.batch", runs=MIX * (batch // len(MIX)), defaults={"to": "dev", "no_repo": True})
        until(lambda: viva.call("wait", all=True)["done"], 600)
        yield viva.call("status")["counts"], measure(viva)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=20_000)
    runs = parser.parse_args().runs
    with tempfile.TemporaryDirectory(prefix="viva-endurance-") as root:
        viva = Viva(Path(root).resolve())
        try:
            for counts, measured in endure(viva, runs, batch=1000):
                print(json.dumps({name: counts[name] for name in ("completed", "failed")} | measured), flush=True)
            assert not viva.errors()
        finally:
            viva.close()


if __name__ == "__main__":
    main()
