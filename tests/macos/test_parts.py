"""What a Mac does otherwise, where no daemon is needed to show it."""

import asyncio
import os
import subprocess
import tomllib
from pathlib import Path

import psutil
import pytest

from support.harness import make_repository
from support.mac.sbpl import Profile
from viva_supervisor import Job, Supervisor, census, launcher_argv, seatbelt
from viva_supervisor.arguments import arguments_of, environment_of
from viva_supervisor.claim import read_claim
from viva_supervisor.platform import Platform
from viva_supervisor.temporary import remove_temporary_now, with_companions
from vivad.agents.catalog.files import Catalogs
from vivad.agents.workers.keychain import owners_item
from vivad.git.discovery import discover
from vivad.sandbox.system import system_rules
from vivad.system.spelling import as_stored

MAC = Platform(macos=True)


def job_in(folder, command, **more):
    return Job(folder, ["/bin/sh", "-c", command], {}, folder, None, None, 1 << 16, **more)


def fail(*_):
    raise SystemError("returned a result with an exception set")


def test_no_error_in_clearing_up_costs_a_job_its_ending(tmp_path, monkeypatch):
    async def run():
        return await Supervisor().launch(job_in(tmp_path, "exit 3")).wait()

    monkeypatch.setattr(census, "mark_of", fail)
    assert asyncio.run(run()).exit_code == 3


def test_psutils_system_error_is_no_answer(monkeypatch):
    answers = iter([fail, lambda: ["sh"]])
    monkeypatch.setattr(psutil.Process, "environ", fail)
    monkeypatch.setattr(psutil.Process, "cmdline", lambda _: next(answers)())
    assert (environment_of(os.getpid()), arguments_of(os.getpid())) == ({}, ["sh"])


def test_a_hand_over_that_is_cut_short_starts_nothing(tmp_path):
    launcher = subprocess.Popen(launcher_argv(job_in(tmp_path, "touch ran"), True), start_new_session=True)
    (tmp_path / "environment").write_text("export PATH=/usr/bin:/bin\n")
    assert launcher.wait() == 1 and read_claim(tmp_path).copier is None and not (tmp_path / "ran").exists()
    remove_temporary_now(tmp_path)


def test_the_three_folders_that_one_suffix_moves_are_opened_and_removed(tmp_path):
    folders = [tmp_path / kind / "viva-1" for kind in "TC0"]
    for folder in folders:
        folder.mkdir(parents=True)
    assert with_companions(str(folders[0])) == list(map(str, folders))
    argv = seatbelt.command(job_in(tmp_path, ":", platform=MAC), [], str(folders[0]), False)
    names = [word.partition("=")[0] for word in argv if word.endswith("/viva-1")]
    assert len(names) == 3 and all(f'(allow file-write* (subpath (param "{name}")))' in argv[-5] for name in names)
    (tmp_path / "tmp").symlink_to(folders[0])
    remove_temporary_now(tmp_path)
    assert not any(folder.exists() for folder in folders)


def test_the_profile_has_what_file_watchers_and_process_pools_ask_for(tmp_path):
    argv = seatbelt.command(job_in(tmp_path, ":", platform=MAC), [], str(tmp_path), False)
    at = argv.index("-p")
    profile = Profile(argv[at + 1], dict(word.split("=", 1) for word in argv[2:at:2]))
    assert profile.allows("mach-lookup", "com.apple.FSEvents") and profile.allows("sysctl-read", "kern.sysv.semmns")
    assert not profile.allows("mach-lookup", "com.apple.SecurityServer")


def test_run_stays_readable_for_nix_darwin():
    assert not {"/", "/run", "/var/run", "/private/var/run"} & {str(rule.path) for rule in system_rules(MAC)}


def test_a_repository_has_one_spelling(tmp_path, monkeypatch):
    """Links that no listing shows stand in for a disk that ignores case."""
    shop, listdir = make_repository(tmp_path / "Shop"), os.listdir
    if not (tmp_path / "shop").exists():
        for other in ("shop", "SHOP"):
            (tmp_path / other).symlink_to(shop)
        monkeypatch.setattr(os, "listdir", lambda path: [n for n in listdir(path) if n not in ("shop", "SHOP")])
        monkeypatch.setattr(Path, "resolve", lambda path, strict=False: path)
    assert asyncio.run(discover(tmp_path / "shop")) == shop
    (tmp_path / "cafe\u0301").mkdir()
    assert as_stored(tmp_path / "caf\u00e9").name == "cafe\u0301"


@pytest.mark.parametrize(
    ("environ", "suffix"),
    [
        ({}, ""),
        ({"CLAUDE_CONFIG_DIR": "abc"}, "-ba7816bf"),
        ({"CLAUDE_CONFIG_DIR": "abc", "CLAUDE_SECURESTORAGE_CONFIG_DIR": ""}, ""),
    ],
)
def test_a_moved_folder_has_its_own_keychain_item(tmp_path, environ, suffix):
    (folder,) = Catalogs(tmp_path).current().workers["claude"].folders
    assert owners_item(MAC, folder, environ).service == f"Claude Code-credentials{suffix}"


def test_the_lock_has_a_wheel_of_cryptography_for_intel_macs():
    packages = tomllib.loads((Path(__file__).parents[2] / "uv.lock").read_text())["package"]
    wheels = [wheel["url"] for each in packages if each["name"] == "cryptography" for wheel in each["wheels"]]
    assert any("macosx" in url and url.endswith(("universal2.whl", "x86_64.whl")) for url in wheels)
