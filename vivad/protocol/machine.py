"""Another machine, as it is stored. `vivactl status` imports this, so it stays clear of slow imports."""

import json
import os
import re
from typing import NamedTuple

from vivad.model.errors import VivaError
from vivad.model.home_paths import machines_folder
from vivad.model.where import ANY
from vivad.model.where import HERE as HERE

_NAME = re.compile(r"[^\W_][\w.-]{0,31}")
# In its folder: the forward of its socket, and the mark of one that is silent.
FORWARDED, SILENT = "vivad.sock", "silent"
BEGAN, READY = "began", "ready"  # made at the start and the end of the last connecting that succeeded
_RESERVED = (ANY, HERE, "local")
_FILE = "machine.json"


class Machine(NamedTuple):
    name: str
    destination: str
    ssh_arguments: tuple[str, ...] = ()
    program: str = ""  # `vivactl` there, in full
    home: str = ""  # Viva's home there, in full


def checked_name(name: str) -> str:
    if not _NAME.fullmatch(name) or name.lower() in _RESERVED:
        hint = f"Use up to 32 letters, digits, dots, - and _, and none of: {', '.join(_RESERVED)}."
        raise VivaError("INVALID", f"{name!r} cannot be a machine's name", hint)
    return name


def machine_folder(home: str, name: str) -> str:
    """For its record and its sockets. A forwarded socket is full ownership, and no run sees into the home."""
    return os.path.join(machines_folder(home), checked_name(name))


def machine_names(home: str) -> list[str]:
    folder = machines_folder(home)
    names = os.listdir(folder) if os.path.isdir(folder) else []
    return sorted(name for name in names if os.path.exists(os.path.join(folder, name, _FILE)))


def stored_machine(home: str, name: str) -> Machine:
    path = os.path.join(machine_folder(home, name), _FILE)
    try:
        with open(path, "rb") as file:
            fields = json.load(file)
        words = [fields["destination"], fields["program"], fields["home"], *fields["ssh_arguments"]]
        if not all(isinstance(word, str) for word in words):
            raise TypeError("a value is not text")
        return Machine(name, words[0], tuple(words[3:]), words[1], words[2])
    except FileNotFoundError:
        known = ", ".join(machine_names(home))
        hint = f"There is: {known}." if known else f"Add it: vivactl machine add {name} SSH_DESTINATION"
        raise VivaError("NOT_FOUND", f"there is no machine named {name}", hint) from None
    except (ValueError, KeyError, TypeError) as error:
        hint = f"Run `vivactl machine remove {name}`, and add it again."
        raise VivaError("UNAVAILABLE", f"{path} is damaged: {error}", hint) from None


def store_machine(home: str, machine: Machine) -> None:
    """Whole or not at all."""
    folder = machine_folder(home, machine.name)
    for each in (home, machines_folder(home), folder):
        os.makedirs(each, 0o700, exist_ok=True)
    draft = os.path.join(folder, f"{_FILE}.{os.getpid()}")
    with open(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), "w") as file:
        json.dump(machine._asdict(), file, indent=2)
        file.flush()
        os.fsync(file.fileno())
    os.replace(draft, os.path.join(folder, _FILE))
