"""The team's skills, as SKILL.md folders, and who carries them."""

import typer
from msgspec import UNSET

from vivactl.derive import prints
from vivactl.entries import print_entry
from vivactl.text import say, table
from vivad.protocol.knowledge import SHOW
from vivad.protocol.skill import EXPORT, FORGET, IMPORT, LIST, RESTORE, SYNC, Carried, Imported, SkillView

app = typer.Typer()
prints(SHOW, app)(print_entry)
prints(EXPORT, app)(lambda skill: say(f"Wrote {skill.path}"))


def _standing(skill: SkillView) -> object:
    if skill.carried_by is not UNSET:
        return skill.carried_by
    return "not carried" if skill.weight is None else f"{skill.weight:.2f}" + ", forgotten" * skill.forgotten


@prints(LIST, app)
def _print_list(skills: list[SkillView]) -> None:
    standing = "carried by" if skills and skills[0].carried_by is not UNSET else "weight"
    rows = ((skill.id, skill.name, _standing(skill), skill.description) for skill in skills)
    table(rows, ("id", "name", standing, "description"), "No skills. Try `vivactl skill import FOLDER`.")


@prints(IMPORT, app)
def _print_imported(skills: list[Imported]) -> None:
    for skill in skills:
        say(f"{skill.id}  {skill.name}: {skill.result}")
        if skill.masked:
            say(f"    A key was masked in {', '.join(skill.masked)}.", "yellow")


@prints(RESTORE, app)
@prints(FORGET, app)
@prints(SYNC, app)
def _print_carried(skill: Carried) -> None:
    say(f"For {skill.member}, the weight of {skill.name} is {_standing(skill)}.")
