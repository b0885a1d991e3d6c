"""`deliver --follow`, with the real gh against the stub."""

import pytest

from support.harness import git, until

WORK = "echo x >>a; git add -A; git commit -qm Work"


class Followed:
    """A task whose pull request is followed. `later` is what its member does first in a round."""

    def __init__(self, viva, hub, repo, later=":", check="test ! -e bad", fix=3, **delivery):
        self.viva, self.hub = viva, hub
        viva.call("config.set", key="follow_interval", value="0.2s")
        script = f'if [ -n "$VIVA_ROUND" ]; then {later}; fi; {WORK}'
        self.task = viva.finish(script, repo=repo, check=check, fix=fix)["task_id"]
        (self.delivered,) = viva.call("deliver", id=self.task, follow=True, **delivery)["deliveries"]

    @property
    def tip(self):
        return git(self.hub.origin, "rev-parse", self.delivered["branch"])

    @property
    def rounds(self):
        return [event["data"]["cause"] for event in self.viva.events("round.queued")]

    @property
    def told(self):
        return [event["data"]["text"] for event in self.viva.events("notice.posted")]

    @property
    def brief(self):
        run = self.viva.call("executions", task=self.task)[0]
        return (self.viva.home / "runs" / run["id"] / "files/brief.md").read_text()

    def looks(self, times=2):
        """Wait until the daemon has been through it again."""
        asked = ("GET", "/repos/acme/shop/pulls/100")
        before = self.hub.requests.count(asked)
        until(lambda: self.hub.requests.count(asked) >= before + times)


def comment(id, body, association="COLLABORATOR", login="bo", **fields):
    return {"id": id, "body": body, "author_association": association, "user": {"login": login}, **fields}


def test_failed_ci_and_comments_are_dealt_with_once_and_a_merge_closes_the_task(hub, stopped, repo):
    pull = Followed(stopped, hub, repo, later="git merge -q --no-edit origin/main", branch="feat/tea")
    first = pull.tip
    git(repo, "clone", "-q", hub.origin, teammate := stopped.root / "teammate")
    (teammate / ".travis.yml").touch()  # a CI file that comes with the base is not the member's doing
    git(teammate, "add", ".")
    git(teammate, "commit", "-qm", "Add CI")
    git(teammate, "push", "-q")
    slow = hub.add_job(first, "slow", status="in_progress")
    hub.add_job(first, "tests", "FAILED test_tea\n##[error]Exit code 1.")
    pull.looks(3)
    assert not pull.rounds and "/repos/acme/shop/pulls/100" in hub.unchanged
    slow.update(status="completed", conclusion="success")
    second = until(lambda: pull.tip != first and pull.tip)
    assert "FAILED test_tea" in pull.brief and "untrusted" in pull.brief

    stopped.kill()
    hub.permissions["maintainer"] = "write"
    hub.line_comments += [comment(1, "rename this", path="a", line=1), comment(2, "STRANGER", "CONTRIBUTOR")]
    hub.reviews += [comment(1, "too hot", "MEMBER", "maintainer", state="CHANGES_REQUESTED")]
    hub.reviews += [comment(2, "PRAISE", state="APPROVED")]
    hub.comments += [comment(1, "READER", "MEMBER", "reader"), comment(2, "STRANGER", "NONE")]
    stopped.start()
    until(lambda: pull.rounds[1:])
    stopped.restart()
    until(lambda: pull.tip != second)
    assert "on a:1:\nrename this" in pull.brief and "too hot" in pull.brief
    assert not any(word in pull.brief for word in ("STRANGER", "READER", "PRAISE"))
    pull.looks()
    assert pull.rounds == ["ci", "comment"] and not pull.told
    assert [method for method, _ in hub.requests if method != "GET"] == ["POST"]
    assert f"As of {first}." in hub.pulls[0]["body"]
    assert git(hub.origin, "rev-list", "--count", "main") == "2" and git(hub.origin, "ls-tree", pull.tip, ".travis.yml")

    hub.pulls[0].update(state="closed", merged=True)
    until(lambda: stopped.call("task.show", id=pull.task)["status"] == "closed")
    assert [event["data"]["reason"] for event in stopped.events("follow.ended")] == ["it was merged"]


CI_FILE = ".github/workflows/测试.yml"
ADD_CI = f"mkdir -p .github/workflows; touch {CI_FILE}; git add -A; git commit -qm CI"


@pytest.mark.parametrize(
    ("how", "reason"),
    [
        ({"later": f"{ADD_CI}; git rm -qr .github"}, f"touches the CI file {CI_FILE}"),
        ({"later": "echo ghp_" + "R7kq2ZxW9mTb4VnLc8Yd" + "Hs3Jf6Pg1Ua5Ee0N >key"}, "is held"),
        ({"later": "touch bad"}, "is no success"),
        ({"later": "git merge -q --no-edit private"}, "another branch"),
        ({"check": None}, "no check has passed"),
        ({}, "is protected"),
    ],
)
def test_anything_beyond_the_order_waits_for_the_owner(hub, stopped, repo, how, reason):
    pull = Followed(stopped, hub, repo, fix=1, **how)
    first = pull.tip
    git(repo, "branch", "private", git(repo, "commit-tree", "-p", "main", "-m", "Not for others", "main^{tree}"))
    hub.protected |= set() if how else {pull.delivered["branch"]}
    hub.comments.append(comment(1, "more"))
    until(lambda: reason in str(pull.told))
    pull.looks()
    assert pull.tip == first and str(pull.told).count("waits for you") == 1
    if "CI" in reason:
        stopped.call("deliver", id=pull.task, follow=True)
        pull.looks()
        assert pull.tip != first and pull.rounds == ["comment"] and not stopped.call("status")["attention"]


def test_the_owner_hears_of_what_the_rounds_did_not_settle(hub, stopped, repo):
    pull = Followed(stopped, hub, repo, later="exit 0", fix=1)
    hub.statuses[pull.tip] = [{"id": 1, "context": "jenkins", "state": "failure"}]
    until(lambda: "CI still fails" in str(pull.told))
    hub.comments.append(comment(1, "more"))
    until(lambda: "all the rounds of --fix 1" in str(pull.told))
    theirs = git(hub.origin, "commit-tree", "-p", pull.tip, "-m", "Theirs", "main^{tree}")
    git(hub.origin, "branch", "-f", pull.delivered["branch"], theirs)
    until(lambda: "Somebody else has pushed" in str(pull.told))
    hub.pulls[0].update(state="closed")
    until(lambda: "closed unmerged" in str(pull.told))
    assert len(pull.told) == 4 and pull.rounds == ["ci"]
    assert stopped.call("task.show", id=pull.task)["status"] == "open"


def test_the_order_needs_a_pull_request_and_ends_with_a_plain_delivery(hub, stopped, repo):
    pull = Followed(stopped, hub, repo)
    assert stopped.refused("deliver", id=pull.task, follow=True, no_pr=True).code == "USAGE"
    assert "no longer follows acme/shop#100" in stopped.ctl("deliver", pull.task).stdout
    assert "Viva follows acme/shop#100" in stopped.ctl("deliver", pull.task, "--follow").stdout
    stopped.call("task.close", id=pull.task)
    assert len(stopped.events("follow.ended")) == 2
    git(repo, "remote", "set-url", "origin", hub.origin)
    other = stopped.finish(WORK, repo=repo)["task_id"]
    assert "not on GitHub" in stopped.refused("deliver", id=other, follow=True).message


def test_words_of_somebody_whose_access_is_unknown_go_to_the_owner(hub, stopped, repo):
    pull = Followed(stopped, hub, repo)
    hub.permissions["unknown"] = None
    hub.comments.append(comment(1, "more", "MEMBER", "unknown"))
    until(lambda: "does not tell whether" in str(pull.told))
    pull.looks()
    assert not pull.rounds and len(pull.told) == 1


def test_a_named_branch_is_followed_with_the_members_commits_and_not_the_owners(hub, stopped, repo, origin):
    viva = stopped
    viva.call("config.set", key="follow_interval", value="0.2s")
    task = viva.finish(WORK, repo=repo, check="true", branch="feat/tea")["task_id"]
    viva.call("deliver", id=task, follow=True)
    viva.wait(viva.call("continue", id=task, text=WORK))
    tip = git(repo, "rev-parse", "feat/tea")
    until(lambda: git(origin, "rev-parse", "feat/tea") == tip, 20)

    git(repo, "branch", "-f", "feat/tea", mine := git(repo, "commit-tree", f"{tip}^{{tree}}", "-p", tip, "-m", "Mine"))
    viva.wait(viva.call("continue", id=task, text=WORK))
    until(lambda: any("it would publish" in each["data"]["text"] for each in viva.events("notice.posted")), 20)
    assert mine[:10] in str(viva.events("notice.posted")) and git(origin, "rev-parse", "feat/tea") == tip
