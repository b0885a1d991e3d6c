import threading
from contextlib import suppress
from pathlib import Path

import pytest

from support.harness import Viva, until
from vivactl.client import Refusal
from vivad.model.redaction import redact_for_export

TOKEN = "ghp_" + "a1B2c3D4e5" * 4
ORDINARY = "true --cache-key=node20-linux postgres://app:devpass123@localhost:5432/test"


def test_the_owners_backup_stays_and_doctor_names_what_came_after_it(viva, repo):
    known = viva.finish("touch a", repo=repo)["work_location"]["path"]
    first, second = (Path(viva.call("backup.take")["path"]) for _ in range(2))
    before = first.read_bytes(), second.read_bytes()
    later = viva.finish("touch b", repo=repo)["work_location"]["path"]
    viva.process.terminate()
    viva.process.wait()
    viva.client.close()
    assert first != second and (first.read_bytes(), second.read_bytes()) == before
    assert len(viva.json("backup", "list")) == 3
    assert viva.json("backup", "restore")["name"] == second.name
    (finding,) = (each for each in viva.start().call("doctor") if each["check"] == "worktrees")
    assert later in finding["detail"] and known not in finding["detail"]


@pytest.mark.parametrize(
    ("text", "kept"),
    [
        (ORDINARY, True),
        ("CACHE_KEY=3f786850e387 --build-key=v2-deps-2024", True),
        ("mysql+pymysql://root:root@127.0.0.1/x redis://:pw@[::1]:6379 postgres://me:${PW}@db.example/x", True),
        ("postgres://app:devpass123@localhost.example.com/test", False),
        ("postgres://app:Zk3v9Qm2Lp8Xw4Rt7Yb1Nc6H@localhost/test", False),
        ("http://me:proxypass1@127.0.0.1:7890", False),
        ("SECRET_KEY=django-insecure-1", False),
        ("STRIPE_KEY=a1B2c3D4e5f6", False),
    ],
)
def test_an_export_masks_secrets_and_keeps_ordinary_text(text, kept):
    assert (redact_for_export(text, []) == text) == kept
    assert "devpass123" not in redact_for_export(text, ["devpass123"])


def test_what_was_masked_is_listed_and_does_not_run(viva, repo, tmp_path):
    viva.call("repo.add", path=str(repo))
    viva.ctl("repo", "set", "--check", ORDINARY, "--setup", f"touch ran; : {TOKEN}", cwd=repo)
    viva.ctl("queue", "pause")
    task = viva.run(f"echo {TOKEN}")["task_id"]
    told = viva.ctl("export", "out").stdout
    assert f"Masked in repositories {repo}: setup" in told and f"Masked in tasks {task}: intent" in told
    new = Viva(tmp_path / "new")
    try:
        assert f"the setup command of {repo} again" in new.start().ctl("import", tmp_path / "out").stdout
        new.client.close()
        assert new.call("repo.list")[0]["check"] == ORDINARY
        new.ctl("queue", "resume")
        assert "had a secret masked" in until(lambda: new.call("task.show", id=task)["problem"])
        steps = new.ctl("repo", "check", cwd=repo, code=1).stdout
        assert "Not run: this command had a secret masked" in steps
    finally:
        new.close()


def test_an_export_that_was_killed_is_begun_again_in_its_folder(viva, tmp_path):
    for number in range(12):
        viva.call("task.add", text=f"{number} " + "key=a://b " * 90_000, no_repo=True)
    out = tmp_path / "out"

    def export():
        with suppress(Refusal, OSError):
            viva.call("export", path=str(out))

    asking = threading.Thread(target=export)
    asking.start()
    until((out / "records").exists)
    viva.process.kill()
    asking.join()
    assert not (out / "manifest.json").exists()
    viva.restart()
    (out / "mine.txt").write_text("the owner's")
    assert viva.refused("export", path=str(out)).code == "CONFLICT"
    (out / "mine.txt").unlink()
    assert viva.call("export", path=str(out))["records"]["tasks"] == 12
    assert viva.refused("export", path=str(out)).code == "CONFLICT"
