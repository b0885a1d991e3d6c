"""Where Viva's home is. `vivactl status` imports this, so it stays clear of slow imports such as pathlib."""

import os


def home_folder() -> str:
    #: $VIVA_HOME: You set it to move Viva's home from `~/.viva`.
    return os.path.realpath(os.path.expanduser(os.environ.get("VIVA_HOME") or "~/.viva"))


def owner_socket(home: str) -> str:
    return os.path.join(home, "vivad.sock")


def machines_folder(home: str) -> str:
    return os.path.join(home, "machines")
