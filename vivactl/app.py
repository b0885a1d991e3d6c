"""Builds the command line. Each module of `vivactl.commands` is one command, and only the one in use is imported."""

import importlib
import os
from pathlib import Path
from typing import Annotated

import typer
from typer._click.exceptions import NoArgsIsHelpError, NoSuchOption, UsageError

from vivactl.client import Refusal
from vivactl.daily import EXAMPLES
from vivad import __version__
from vivad.model.errors import VivaError

_PANELS = {
    "Every day": " ".join(EXAMPLES),
    "Hand over work": "dispatch wait task schedule trigger queue issue pr grant allow",
    "See what happened": "show executions events spending dismiss ui attach web",
    "Review and merge": "check approve open deliver variants worktree",
    "Inside a run": "ask unfinished review engage github",
    "The team": "member knowledge skill principle session episode",
}


def build(only: str | None = None) -> typer.Typer:
    """A module has `app`, a group, or else the function `command`. A trailing `_` keeps its name clear of Python's."""
    files = sorted(os.listdir(Path(__file__).parent / "commands"))
    modules = {file[:-3].rstrip("_"): file[:-3] for file in files if file.endswith(".py") and file[0] != "_"}
    app = typer.Typer(no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None)
    app.callback()(_viva)
    if only not in modules:  # the overview, and --install-completion
        from vivactl.setup.completion import use_own_scripts

        use_own_scripts()
        app.rich_markup_mode = "markdown"  # which draws the panels
    order = [*" ".join(_PANELS.values()).split(), *modules]
    for name in [only] if only in modules else dict.fromkeys(order):
        module = importlib.import_module(f"vivactl.commands.{modules[name]}")
        panel = next((title for title, names in _PANELS.items() if name in names.split()), "Setup")
        if hasattr(module, "app"):
            app.add_typer(module.app, name=name, help=module.__doc__, no_args_is_help=True, rich_help_panel=panel)
        else:
            example = f"\b\nExample:\n  {EXAMPLES[name]}" if name in EXAMPLES else None  # \b keeps the lines
            app.command(name, rich_help_panel=panel, epilog=example)(module.command)
    return app


def run(arguments: list[str]) -> int:
    try:
        code = build(next(iter(arguments), None))(arguments, prog_name="vivactl", standalone_mode=False)
    except NoArgsIsHelpError as error:
        error.show()
        return 2
    except UsageError as error:
        path = error.ctx.command_path if error.ctx else "vivactl"
        dashed = " Put -- before text that starts with -." if isinstance(error, NoSuchOption) else ""
        if isinstance(error, NoSuchOption) and error.option_name == "--machine":
            dashed = " Put --machine NAME before the command."
        raise Refusal("USAGE", error.format_message(), f"See `{path} --help`.{dashed}") from None
    except VivaError as error:
        raise Refusal(error.code, error.message, error.hint) from None
    except typer.Abort:
        return 130
    return code if isinstance(code, int) else 0


def _version(asked: bool) -> None:
    if asked:
        print(__version__)
        raise typer.Exit


def _viva(
    version: Annotated[
        bool, typer.Option("--version", callback=_version, is_eager=True, help="Show the version.")
    ] = False,
    machine: Annotated[  # `main` takes it before typer is loaded
        str | None, typer.Option(metavar="NAME", help="Drive that machine; `here` is this one. Also $VIVA_MACHINE.")
    ] = None,
) -> None:
    """Hand work to a standing team of AI agents. New here? Run `vivactl init` in a repository."""
