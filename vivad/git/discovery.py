"""From any path to the main checkout of the repository around it."""

from pathlib import Path

from vivad.git.config import read_config
from vivad.git.git import git, is_recent_enough
from vivad.git.layout import ADMIN_NAME, common_dir, git_dir, read_line
from vivad.model.errors import VivaError
from vivad.system.spelling import as_stored

_usable: set[tuple[Path, int]] = set()


async def discover(path: Path) -> Path | None:
    """The resolved main checkout around `path`, or None outside a repository."""
    try:
        repository = await _main_checkout(as_stored(path.resolve(strict=True)))
    except (OSError, RuntimeError, ValueError) as error:
        cause = error.strerror if isinstance(error, OSError) else error
        raise VivaError("NOT_FOUND", f"cannot open {path}: {cause}", "Check the path given to --repo.") from error
    if repository is None:
        return None
    # A repository made anew at the same path is checked anew.
    identity = (repository, (common_dir(repository) / "HEAD").stat().st_mtime_ns)
    if identity not in _usable:
        await _check(repository)
        _usable.add(identity)
    return repository


def checkout_around(path: Path) -> tuple[Path, Path] | None:
    """Its top and its git folder."""
    around = [(folder, found) for folder in (path, *path.parents) if (found := git_dir(folder))]
    if not around:
        return None
    # A repository inside a task's worktree has an agent's settings, so the outermost such worktree decides.
    return next((pair for pair in reversed(around) if ADMIN_NAME.fullmatch(pair[1].name)), around[0])


async def _main_checkout(path: Path) -> Path | None:
    if (around := checkout_around(path)) is None:
        return None
    folder, found = around
    if not (found / "HEAD").exists():
        raise VivaError(
            "NOT_FOUND",
            f"{folder} is a worktree of a repository that is gone: {found}",
            "Run `git worktree repair` in the repository's new place.",
        )
    linked = bool(read_line(found / "commondir"))
    if not linked and folder != found:
        return folder
    common = found.parent.parent if linked else found
    if git_dir(common.parent) == common:  # it is .git, or a bare one beside a .git file that names it
        return common.parent
    checkout = (await read_config(common)).get("core.worktree")  # a submodule has one, a bare repository none
    return (common / checkout).resolve() if checkout else common


async def _check(repository: Path) -> None:
    version = (await git(repository, "version")).text
    if not is_recent_enough(version):
        raise VivaError("UNAVAILABLE", f"{version} is too old", "Install git 2.39 or later on the daemon's PATH.")
    unborn = (await git(repository, "rev-parse", "-q", "--verify", "HEAD", ok=(0, 1))).code
    if unborn and not (await git(repository, "for-each-ref", "--count=1", "refs/heads", "refs/remotes")).text:
        raise VivaError(
            "INVALID",
            f"the repository {repository} has no commit yet",
            "Make one first: git commit --allow-empty -m 'Start'",
        )
