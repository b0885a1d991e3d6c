"""Every declared command, for what is derived from all of them."""

import importlib
import pkgutil
from typing import Any

import vivad.protocol
from vivad.protocol.command import Command


def declared_commands() -> dict[str, Command[Any, Any]]:
    names = (module.name for module in pkgutil.iter_modules(vivad.protocol.__path__, "vivad.protocol."))
    found = (value for name in names for value in vars(importlib.import_module(name)).values())
    return {value.name: value for value in found if isinstance(value, Command)}
