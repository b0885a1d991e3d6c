from support.harness import until


def test_one_key_allows_what_a_run_was_refused(viva, terminal, repo):
    viva.finish("curl -sS https://lacking.test", repo=repo)
    terminal.open()
    terminal.press("/")
    terminal.see("Go to")
    terminal.enter("dev: curl")
    terminal.in_terminal()
    terminal.sidebar()
    terminal.press("h")
    terminal.see("lacking.test", "y allow")
    terminal.press("y")
    assert until(lambda: viva.call("repo.show", path=str(repo))["allow_host"]) == ["lacking.test"]
