"""The parts of Viva that are installed only on request."""

from importlib.util import find_spec
from typing import Literal

Extra = Literal["chat", "pool"]
_MODULES: dict[Extra, tuple[str, ...]] = {"chat": ("lark_channel", "telegram"), "pool": ("temporalio",)}


def install_hint(wanted: Extra) -> str:
    """It names the extras that are there already too, since an installer removes those that it is not given."""
    extras = [extra for extra, modules in _MODULES.items() if extra == wanted or any(map(find_spec, modules))]
    install = f"install --force '.[{','.join(extras)}]'"
    return f"In Viva's checkout run `uv tool {install}` or `pipx {install}`, then `vivactl daemon restart`."
