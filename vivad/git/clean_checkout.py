"""A commit's files in a repository of their own, which borrows the owner's objects and adds nothing to theirs."""

import os
import shutil
from pathlib import Path

from vivad.git.config import read_config
from vivad.git.git import CHECKOUT_TIME_LIMIT, git
from vivad.git.ignored import copy_included
from vivad.git.layout import common_dir
from vivad.git.lfs import require_lfs
from vivad.git.own_objects import objects_dir, own_objects
from vivad.git.submodules import add_submodules


async def check_out_apart(repository: Path, path: Path, commit: str) -> None:
    """`path` is new. Once a check has run there, Viva's git must not enter it again."""
    config, common, admin = await read_config(repository), common_dir(repository), path / ".git"
    for folder in ("objects/info", "refs/heads", "info"):
        (admin / folder).mkdir(parents=True)
    (admin / "HEAD").write_text(f"{commit}\n", "ascii")
    (admin / "objects/info/alternates").write_bytes(os.fsencode(objects_dir(repository)) + b"\n")
    sha256 = "[extensions]\nobjectformat = sha256\n" * (config.get("extensions.objectformat") == "sha256")
    (admin / "config").write_text(f"[core]\nrepositoryformatversion = {int(bool(sha256))}\n{sha256}", "ascii")
    for name in ("shallow", "info/exclude", "info/attributes"):
        if (common / name).is_file():
            shutil.copyfile(common / name, admin / name)
    # A build may take its version from a tag, and a linter may compare with a branch.
    refs = await git(
        repository, "for-each-ref", "--format=%(objectname) %(refname)", "refs/heads", "refs/remotes", "refs/tags"
    )
    (admin / "packed-refs").write_bytes(refs.stdout)
    with own_objects(repository), (admin / "HEAD").open("rb") as held:
        await git(
            repository,
            *("read-tree", "--reset", "-u", commit),
            config=config.without_filters(),  # which might run what a member wrote
            env={"GIT_DIR": str(common), "GIT_WORK_TREE": str(path), "GIT_INDEX_FILE": str(admin / "index")},
            seconds=CHECKOUT_TIME_LIMIT,
        )
        require_lfs(config, repository, path)
        await add_submodules(repository, path, commit, held.fileno())
    await copy_included(repository, path)
