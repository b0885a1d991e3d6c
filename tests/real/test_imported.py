import os
import subprocess

import pytest

from support import clis

ALONE = {"claude": ["-p"], "codex": ["exec", "-m", "stub-model"]}


@pytest.mark.parametrize("cli", ALONE)
def test_a_session_that_the_owner_had_is_resumed_by_a_member(team, stopped, repo, cli):
    viva, (stub,) = stopped, team(**{cli: "developer"})
    env = {"HOME": str(viva.owner_home), "PATH": clis.PATH, **clis.engine(cli, stub.url)["env"]}
    stub.play(final="There are 42.")
    argv = [clis.BIN / cli, *ALONE[cli], "Count the cups."]
    subprocess.run(argv, cwd=repo, env=env, stdin=subprocess.DEVNULL, capture_output=True, check=True)
    kept = viva.owner_home / {"claude": ".claude/projects", "codex": ".codex/sessions"}[cli]
    (imported,) = viva.call("session.import", member=cli, paths=[str(kept)])
    assert viva.call("session.show", id=imported["id"])["text"].count("Count the cups.") == 1
    before = os.stat(imported["path"]).st_mtime_ns

    stub.play()
    run = viva.json("session", "resume", imported["id"], "Now the plates.", "--wait")
    assert run["resumed"] and all(
        text in stub.last.text for text in ("Count the cups.", "There are 42.", "the plates.")
    )
    assert viva.call("task.show", id=run["task_id"])["repositories"] == [str(repo)]
    assert os.stat(imported["path"]).st_mtime_ns == before
