"""What a run may read, through the daemon and from a lived-in home."""

import os
import shutil
import sys
import zipfile

import pytest

from support import lived_in
from support.clis import write_files
from support.harness import git, make_repository, until
from support.lived_in import MIRROR, SECRET, SETTINGS, TOOLS
from support.machine import required

linux = pytest.mark.skipif(sys.platform != "linux", reason="needs mounts")


@pytest.fixture
def project(stopped):
    """A checkout in the owner's home, with ignored files."""
    path = make_repository(stopped.owner_home / "code/shop")
    write_files(path, {".gitignore": ".env*\nlocal/\n", ".worktreeinclude": ".env.test\nlocal/shared\n", "web/a": ""})
    git(path, "add", ".")
    git(path, "commit", "-qm", "Ignore")
    write_files(path, dict.fromkeys([".env", "web/.env", "local/db"], SECRET))
    write_files(path, {".env.test": "included\n", "local/shared": "included\n"})
    return path


def succeeds(viva, script, **options):
    run = viva.finish(f"set -e\n{script}", **options)
    assert run["success"], (viva.output(run["id"]), run["check"])
    return viva.output(run["id"])


def test_no_run_check_setup_or_condition_finds_a_secret_and_each_has_its_tools(stopped, project, tmp_path):
    viva = stopped
    lived_in.move_in(viva)
    viva.start().member("dev")
    steps = [lived_in.search(tmp_path), *(os.path.basename(program) for program in TOOLS)]
    steps += [f"grep -q {MIRROR} ~/{name}" for name in SETTINGS]
    steps += ["grep included .env.test", "grep included local/shared", "cat README.md", "touch ~/.npmrc ~/new"]
    steps += [f"grep {MIRROR} {viva.home}/.cargo/config.toml"]
    script = " && ".join(steps)
    viva.call("repo.set", path=str(project), setup=f"{script} && touch set-up", check=script)
    assert succeeds(viva, f"{script} && rm set-up && git commit --allow-empty -m x", repo=project).count("works") == 12
    succeeds(viva, script, repo=project, mode="read_only")
    viva.ctl("schedule", "add", "s", "true", "--to", "dev", "--repo", project, "--every", "1d", "--if", script)
    viva.ctl("schedule", "run", "s")
    until(lambda: len(viva.call("executions")) == 3, 20)
    assert not (viva.owner_home / "new").exists() and not viva.errors()
    assert not viva.finish(steps[0], no_sandbox=True)["success"]  # so the search can find one


def test_what_the_owner_installs_or_changes_reaches_the_next_run(viva):
    look = "cat ~/.npmrc ~/.pyenv/version ~/.pyenv/pip.conf 2>/dev/null || :"
    assert succeeds(viva, look) == ""
    write_files(viva.owner_home, {".npmrc": "fund=false\n", ".pyenv/version": "3\n", ".pyenv/pip.conf": "[global]\n"})
    assert succeeds(viva, look) == "fund=false\n3\n[global]\n"
    write_files(viva.owner_home, {".pyenv/pip.conf": f"index-url = https://me:{SECRET}@{MIRROR}\n"})
    assert succeeds(viva, look) == "fund=false\n3\n"


def test_a_git_alias_arrives_unless_it_holds_a_token(viva):
    aliases = f"[alias]\nst = status\npr = !curl -H 'Authorization: Bearer {SECRET}' forge.test\n"
    write_files(viva.owner_home, {".gitconfig": aliases})
    assert succeeds(viva, "git config --global --get-regexp alias") == "alias.st status\n"


def test_settings_that_a_dotfile_manager_links_arrive_as_files(viva):
    home = viva.owner_home
    write_files(home / "dotfiles", {"config/git/ignore": "*.swp\n", "config/go/env": "GOFLAGS=-v\n", "key": SECRET})
    (home / ".config").symlink_to(home / "dotfiles/config")
    script = f"cat ~/.config/git/ignore ~/.config/go/env; echo >>~/.config/go/env; {lived_in.search(home)}"
    assert succeeds(viva, script) == "*.swp\nGOFLAGS=-v\n"
    assert (home / ".config/go/env").read_text() == "GOFLAGS=-v\n"


def test_the_owner_widens_reading_and_the_record_says_so(viva, project):
    home = viva.owner_home
    write_files(home, {"Documents/spec": "spec\n", "data/rows": "rows\n", ".ssh/key": SECRET})
    look = f"cat ~/Documents/spec ~/data/rows ~/.ssh/key {project}/.env 2>/dev/null; ! touch ~/data/rows/x 2>/dev/null"
    viva.ctl("repo", "set", project, "--allow-read", home / "data")
    wider = ["--to", "dev", "--repo", project, "--wait", "--allow-read", home / "Documents"]
    run = viva.json("run", look, *wider)
    assert viva.output(run["id"]) == "spec\nrows\n"
    assert viva.output(viva.finish(look, allow_read=[str(home)])["id"]) == f"spec\nrows\n{SECRET}"  # the .env
    assert succeeds(viva, "cat .env", repo=project, mode="read_only", allow_read=[str(project)]) == SECRET
    assert "Viva's home" in viva.refused("run", text="x", to="dev", no_repo=True, allow_read=[str(viva.home)]).message

    viva.ctl("repo", "set", project, "--unset", "allow-read")
    paths = viva.json("show", run["id"], "--allowed")["allowed"]["paths"]
    assert [paths[str(path)] for path in (home, home / "data", run["work_location"]["path"])] == [
        *("private", "read", "write")
    ]
    assert ".gitconfig" in viva.ctl("show", run["id"], "--allowed").stdout


def test_a_sibling_is_found_at_its_relative_path_without_its_ignored_files(viva, project):
    library = make_repository(project.parent / "lib")
    write_files(library, {".gitignore": ".env\n", ".env": SECRET})
    assert not viva.finish("cat ../lib/README.md", repo=project)["success"]
    viva.ctl("repo", "set", project, "--sibling", "../lib")
    script = f"cat ../lib/README.md && ! touch ../lib/x 2>/dev/null && {lived_in.search('../lib/')}"
    for mode in ("write", "read_only"):
        assert succeeds(viva, script, repo=project, mode=mode) == "hello\n"
    assert "--allow-read" in viva.refused("repo.set", path=str(project), sibling=[str(viva.bin)]).hint


@linux
def test_var_tmp_is_a_runs_own_and_other_places_are_not_there(viva):
    script = 'test -z "$(ls -A /var/tmp)"; touch /var/tmp/x; ! test -e /mnt -o -e /media -o -e /var/log'
    for _ in range(2):
        succeeds(viva, script)


def test_hooks_keep_their_mirror_and_what_they_link_to(stopped, project):
    lived_in.move_in(stopped)
    # pre-commit clones its hooks' repositories without any of git's variables.
    hook = "#!/bin/sh\ncd /; env -i HOME=$HOME PATH=$PATH git ls-remote --get-url hub:a/b\n"
    write_files(project, {"scripts/hook": hook})
    (project / "scripts/hook").chmod(0o755)
    (project / ".git/hooks/pre-commit").symlink_to("../../scripts/hook")
    stopped.start().member("dev")
    assert succeeds(stopped, "git commit -q --allow-empty -m x", repo=project) == f"https://{MIRROR}/a/b\n"


def test_an_engine_on_bedrock_gets_its_own_aws_profile_and_no_other(viva):
    config = "[profile work]\nregion = eu-west-1\nsource_profile = base\n[profile prod]\nregion = " + SECRET
    logins = f"[default]\naws_secret_access_key = {SECRET}\n[base]\naws_access_key_id = base-key\n"
    write_files(viva.owner_home, {".aws/config": config, ".aws/credentials": logins, ".aws/sso/cache/a.json": SECRET})
    viva.catalog(engines=[{"id": "bedrock", "tool": "shell", "env": {"AWS_PROFILE": "work"}}])
    viva.member("amy", engine="bedrock")
    look = 'cat "$AWS_CONFIG_FILE" "$AWS_SHARED_CREDENTIALS_FILE"'
    output = succeeds(viva, f"{look}; {lived_in.search(viva.home)}", to="amy")
    assert "eu-west-1" in output and "base-key" in output and SECRET not in output
    hosts = viva.json("show", viva.call("executions")[0]["id"], "--allowed")["allowed"]["hosts"]
    assert {"bedrock-runtime.eu-west-1.amazonaws.com", "sts.eu-west-1.amazonaws.com"} <= set(hosts)
    assert not viva.finish(look)["success"] and not list(viva.home.glob("runs/*/files/cli"))


def test_a_run_installs_a_package_from_the_owners_mirror_without_its_login(stopped, tmp_path):
    viva, mirror = stopped, tmp_path / "mirror"
    (mirror / "tea").mkdir(parents=True)
    with zipfile.ZipFile(mirror / "tea/tea-1-py3-none-any.whl", "w") as wheel:
        wheel.writestr("tea.py", "print('brewed')")
        wheel.writestr("tea-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: tea\nVersion: 1\n")
        wheel.writestr("tea-1.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        wheel.writestr("tea-1.dist-info/RECORD", "")
    (mirror / "tea/index.html").write_text('<a href="tea-1-py3-none-any.whl">tea</a>')
    lived_in.move_in(viva)
    write_files(viva.owner_home, {".config/uv/uv.toml": f'index-url = "{mirror.as_uri()}"\n# was {SECRET}\n'})
    (viva.owner_home / ".local/bin/uv").symlink_to(required(shutil.which("uv"), "uv"))
    viva.start().member("dev")
    script = f"uv pip install -q --python '{sys.executable}' --target . tea; '{sys.executable}' -c 'import tea'"
    assert succeeds(viva, f"{script}; {lived_in.search(tmp_path)}", allow_read=[str(mirror)]) == "brewed\n"


def test_settings_name_no_proxy_that_the_fence_keeps_out_of_reach(viva):
    proxy = "http://corp.example:3128"
    maven = "<settings><proxies><proxy><host>corp.example</host></proxy></proxies><offline>true</offline></settings>"
    files = {".gitconfig": f"[http]\nproxy = {proxy}\n", ".pip/pip.conf": f"[global]\nproxy = {proxy}\ntimeout = 9\n"}
    write_files(viva.owner_home, files | {".m2/settings.xml": maven})
    look = "git config -l; cat ~/.gitconfig ~/.pip/pip.conf ~/.m2/settings.xml"
    fenced = succeeds(viva, look)
    assert "corp.example" not in fenced and all(word in fenced for word in ("timeout", "<offline>", "127.0.0.1"))
    assert succeeds(viva, look, network="host").count("corp.example") == 5


def test_what_the_owner_commits_or_stages_during_a_run_is_put_out_of_its_reach(viva, repo):
    objects = repo / ".git/objects"
    run = viva.run(f"until [ -e go ]; do sleep 0.1; done; rm -rf {objects}/??", repo=repo)
    worktree = until(lambda: viva.call("executions"))[0]["work_location"]["path"]
    for name, then in (("committed", ["commit", "-qm", "Mine"]), ("staged", ["status"])):
        (repo / name).write_text(name)
        git(repo, "add", name)
        git(repo, *then)
        until(lambda: git(repo, "count-objects").startswith("0 "), 20)
    write_files(repo / worktree, {"go": ""})
    viva.wait(run)
    assert git(repo, "show", "main:committed", ":staged") == "committedstaged" and not viva.errors()
