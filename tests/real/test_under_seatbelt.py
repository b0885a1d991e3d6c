"""Real CLIs do the main job under the profile for macOS."""

import pytest

from support import lived_in
from support.harness import git
from support.mac import Mac, needs_stand_ins


@needs_stand_ins
@pytest.mark.parametrize("name", ["claude", "codex"])
def test_a_commit_passes_its_check(name, team, stopped, repo):
    lived_in.move_in(stopped)
    Mac(stopped)
    (stub,) = team(**{name: "developer"})
    stub.play({"shell": "echo tea > tea.txt && git add tea.txt && git commit -qm 'Add tea'"}, final="Done.")
    done = stopped.finish("Add tea.", name, repo, check="test -f tea.txt")
    assert done["success"] and done["sandbox"] == "seatbelt", stopped.output(done["id"])
    assert git(repo, "log", "-1", "--format=%s", done["work_location"]["branch"]) == "Add tea"
