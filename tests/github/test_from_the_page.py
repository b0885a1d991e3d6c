"""The web view over a repository that has a remote."""

from pathlib import Path

from support.harness import git
from web.test_http import Visitor, shown_in


def test_the_page_fetches_only_when_asked_and_lands_by_push_and_by_pull_request(hub, stopped, repo, origin):
    viva = stopped
    work = "echo {0} >{0} && git add . && git commit -qm {0}"
    first, second = (viva.run(work.format(name), repo=repo, check="true")["task_id"] for name in ("one", "two"))
    while not viva.call("wait", all=True)["done"]:
        pass
    owner = Visitor(viva.call("web.start", port=0))

    def page(look):
        return owner.request(owner.root, Viva_Look=look).text

    # An event costs no look at worktrees that it is not about, but what Viva has seen there is shown.
    assert page(None).count("Proven") == 2
    loose = Path(viva.call("worktree.path", id=first)["path"], "loose")
    loose.touch()
    assert "uncommitted" not in page("news")
    viva.call("task.show", id=first)
    assert "uncommitted" in page("news")
    loose.unlink()
    assert "uncommitted" not in page(None)

    viva.call("queue.pause")  # The integration fetches too.
    while not viva.call("wait", all=True)["done"]:
        pass
    theirs = git(origin, "commit-tree", "-p", "main", "-m", "Somebody else's", "main^{tree}")
    git(origin, "update-ref", "refs/heads/main", theirs)
    page(None), page("news"), owner.page(f"tasks/{first}")
    assert git(repo, "rev-parse", "origin/main") != theirs
    assert "Proven" not in page("remote")
    assert git(repo, "rev-parse", "origin/main") == theirs
    viva.call("queue.resume")

    said = owner.does("land", task=first, shown=shown_in(owner.page("land")), way="push")
    assert said.splitlines()[:2] == ["Landed 1 task.", "Pushed to origin."]
    assert git(origin, "ls-tree", "--name-only", "main").split() == ["README.md", "one"]

    before, landing = git(origin, "rev-parse", "main"), {"task": second, "shown": shown_in(owner.page("land"))}
    hub.refusal = 403, "Resource not accessible", {}
    refused = owner.post("land", **landing, way="pr")
    assert (refused.status, "Resource not accessible" in refused.text) == (409, True)
    hub.refusal = None
    said = owner.does("land", **landing, way="pr", once="2")
    (pull,) = hub.pulls
    assert pull["html_url"] in said
    assert git(origin, "rev-parse", pull["head"].partition(":")[2]) in landing["shown"]
    assert git(origin, "rev-parse", "main") == before
    assert "pull request #100" in owner.page(f"tasks/{second}")
