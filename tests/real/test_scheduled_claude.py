import os
import shutil

from support import clis
from support.harness import git, until
from support.model_stub import ModelStub


def test_a_schedule_starts_claude_code_which_commits_on_its_own_branch(stopped, repo):
    # Installed where a run would not otherwise see it: in the owner's hidden ~/.claude, behind a symlink.
    installed = stopped.owner_home / ".claude/local/versions/claude"
    installed.parent.mkdir(parents=True)
    try:
        os.link((clis.BIN / "claude").resolve(), installed)
    except OSError:
        shutil.copy(clis.BIN / "claude", installed)
    (stopped.root / "my tools").mkdir()
    (stopped.root / "my tools/claude").symlink_to(installed)
    clis.write_files(stopped.owner_home, {".claude/settings.json": {"permissions": {"deny": ["Bash(rm *)"]}}})
    (repo / "draft.txt").write_text("the owner's own work")
    main = git(repo, "rev-parse", "main")

    with ModelStub() as stub:
        stub.play({"shell": "echo tea > tea.txt && git add . && git commit -qm 'Add tea'"}, final="Tea is added.")
        stopped.catalog(
            engines=[clis.engine("claude", stub.url) | {"id": "local"}],
            workers=[{"name": "claude", "command": str(stopped.root / "my tools/claude"), "mcp": None}],
        )
        viva = clis.start(stopped)
        viva.member("alice", engine="local")
        viva.ctl("schedule", "add", "nightly", "Add tea.", "--to", "alice", "--every", "1s", "--repo", repo)
        started = until(lambda: viva.call("executions"))[-1]
        viva.call("schedule.remove", id="nightly")
        run = viva.wait(started["id"])

        assert (run["status"], run["success"], run["summary"]) == ("completed", True, "Tea is added."), run
        assert run["request"]["kind"] == "schedule" and run["sandbox"] != "none" and run["cost_usd"] > 0
        assert git(repo, "show", f"{run['work_location']['branch']}:tea.txt") == "tea"
        assert git(repo, "rev-parse", "main", "HEAD").split() == [main, main]
        assert git(repo, "status", "--porcelain") == "?? draft.txt"

        until(lambda: viva.call("wait", all=True)["done"])
        stub.play({"shell": "rm README.md"})
        viva.call("trigger.add", name="alert", text="Tidy up.", to="alice", repo=[str(repo)])
        denied = viva.wait(viva.call("trigger.run", id="alert", payload='{"disk": "磁盘满了"}')["task_id"])
        assert "磁盘满了" in stub.last.text and "untrusted" in stub.last.text
        assert (denied["status"], denied["attention"], denied["changed"]) == ("completed", ["permission_denied"], False)
    installed.unlink()  # it is large
    assert not viva.errors()
