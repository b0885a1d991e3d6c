import asyncio
import os

from vivad.schedule import awake as module


def test_one_inhibitor_covers_runs_that_follow_each_other(tmp_path, monkeypatch):
    log, fake = tmp_path / "log", tmp_path / module.INHIBITOR[0]
    log.touch()
    fake.write_text(f'#!/bin/sh\necho held >>"{log}"\nfor last; do :; done\n"$last"\necho released >>"{log}"\n')
    fake.chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    monkeypatch.setattr(module, "LINGER", 0.01)

    async def logged(*lines):
        while log.read_text().split() != list(lines):
            await asyncio.sleep(0.01)

    async def scenario():
        awake = module.Awake()
        for _ in range(50):
            awake.set(False)
            awake.set(True)
        await logged("held")
        awake.set(False)
        await logged("held", "released")
        await asyncio.sleep(0.05)  # for the loop to reap it

    asyncio.run(scenario())
    assert log.read_text().split() == ["held", "released"]
