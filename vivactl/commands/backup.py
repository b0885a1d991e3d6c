"""Copies of the database, and the way back from one."""

from pathlib import Path
from typing import Annotated, Any

import typer

from vivactl.client import Record, Refusal, call
from vivactl.declare import shown
from vivactl.text import say
from vivad.model.home import current_home
from vivad.model.record import local_time, stamp
from vivad.store.backups import Backups

app = typer.Typer()


def _print_list(backups: list[Record]) -> None:
    for backup in backups:
        say(f"{local_time(backup['at'])}  {backup['bytes'] / 2**20:7.1f} MiB  {backup['name']}")
    if not backups:
        say("There is no backup yet. Take one with `vivactl backup take`.")


def _print_restored(result: Record) -> None:
    say(f"Restored {result['name']}, of {local_time(result['at'])}. What it replaced is in {result['replaced']}.")
    say("Next: `vivactl daemon start`. The queue will be paused, since what it holds may have run since.")


def _view(backup: Path) -> Record:
    status = backup.stat()
    return {"name": backup.name, "path": str(backup), "at": stamp(status.st_mtime), "bytes": status.st_size}


@app.command("list")
@shown(_print_list)
def list_() -> Any:
    """The backups, newest first."""
    return [_view(backup) for backup in Backups(current_home()).all()]


@app.command()
@shown(lambda result: say(f"Backed up to {result['path']}."))
def take() -> Any:
    """Back the database up now."""
    return call("backup.take")


@app.command()
@shown(_print_restored)
def restore(
    name: Annotated[str | None, typer.Argument(help="A backup's name or path. Default: the newest.")] = None,
) -> Any:
    """Put a backup in the database's place, while the daemon is stopped. What it replaces is kept."""
    home = current_home()
    backups = Backups(home)
    candidates = [home.backups / name, Path(name).absolute()] if name else backups.all()
    backup = next(filter(Path.is_file, candidates), None)
    if backup is None:
        raise Refusal("NOT_FOUND", f"there is no backup {name or f'in {home.backups}'}", "See `vivactl backup list`.")
    try:
        home.create()
        home.lock()
        return _view(backup) | {"replaced": str(backups.restore(backup))}
    except OSError as error:
        raise Refusal("UNAVAILABLE", str(error), f"Check that you can write {home.path}, and its free space.") from None
