"""Writes the pages of docs/reference from the declarations. Each module of `reference` with a `page` makes one."""

import importlib
import pkgutil
from collections.abc import Iterable
from pathlib import Path

import reference

_NOTE = "<!-- Written by `python scripts/reference_tables.py`. -->"


def _text(blocks: Iterable[str]) -> str:
    title, *rest = filter(None, blocks)
    return "\n\n".join([title, _NOTE, *rest]) + "\n"


def pages() -> dict[str, str]:
    names = (it.name for it in pkgutil.iter_modules(reference.__path__))
    modules = {name: importlib.import_module(f"reference.{name}") for name in names}
    return {f"{name}.md": _text(module.page()) for name, module in modules.items() if hasattr(module, "page")}


if __name__ == "__main__":
    for name, text in pages().items():
        (Path(__file__).parents[1] / "docs/reference" / name).write_text(text, "utf-8")
