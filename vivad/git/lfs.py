"""Git LFS in a run. It stores new files apart, so that it cannot damage the owner's, and they are moved in after."""

import hashlib
import shlex
import shutil
from pathlib import Path

from vivad.git.config import Config
from vivad.git.layout import read_line, remove_tree
from vivad.model.errors import VivaError


def require_lfs(config: Config, repository: Path, checkout: Path) -> None:
    if not config.get("filter.lfs.clean") and "filter=lfs" in read_line(checkout / ".gitattributes"):
        remedy = "Run" if shutil.which("git-lfs") else "Install git-lfs and run"
        raise VivaError(
            "UNAVAILABLE",
            f"{repository} uses Git LFS, which is not set up, so its large files would be mere pointers",
            f"{remedy} `git lfs install`.",
        )


def lfs_settings(config: Config, common: Path, admin: Path) -> list[tuple[str, str]]:
    # git-lfs copies what it lacks from the `lfs` folder beside an alternate object folder.
    borrow = f"GIT_ALTERNATE_OBJECT_DIRECTORIES={shlex.quote(str(common / 'objects')).replace('%', '%%')}"
    commands = {key: config.get(key) for key in ("filter.lfs.smudge", "filter.lfs.process")}
    return [("lfs.storage", str(admin / "lfs")), *((key, f"{borrow} {line}") for key, line in commands.items() if line)]


def keep_lfs_files(config: Config, common: Path, admin: Path) -> None:
    """Call it once the run's folder holds no links."""
    store = common / (config.get("lfs.storage") or "lfs") / "objects"
    for file in (admin / "lfs/objects").glob("*/*/*"):
        target = store / file.name[:2] / file.name[2:4] / file.name
        if file.is_file() and not target.exists():
            with file.open("rb") as content:
                genuine = hashlib.file_digest(content, "sha256").hexdigest() == file.name
            if genuine:
                target.parent.mkdir(parents=True, exist_ok=True)
                shutil.move(file, target)
    remove_tree(admin / "lfs")
