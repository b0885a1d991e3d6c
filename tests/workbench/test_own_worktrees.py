from support.harness import git, until


def test_the_owners_worktree_has_terminals_and_can_be_adopted(viva, terminal, repo, tmp_path):
    git(repo, "worktree", "add", "-q", "-b", "feat/pay", pay := tmp_path / "payments")
    viva.call("repo.add", path=str(repo))
    terminal.open()
    terminal.press("/")
    terminal.see("Go to")
    terminal.enter("payments")
    terminal.in_terminal()
    terminal.enter("touch here")
    until((pay / "here").exists)
    terminal.sidebar()
    terminal.press(":")
    terminal.see("Commands")
    terminal.enter("Adopt this")
    terminal.see("Dispatch: payments")
    assert viva.call("worktree.list")[0]["task_id"] == viva.call("task.list")[0]["id"]
