from vivactl.derive import prints
from vivactl.text import details, say
from vivad.protocol.engage import ENGAGE, Engaged


@prints(ENGAGE)
def command(engaged: Engaged) -> None:
    parts = ("domain", "project_id", "counterpart", "activity")
    details({name.removesuffix("_id").capitalize(): getattr(engaged, name) or "any" for name in parts})
    for entry in engaged.knowledge:
        say(f"\n[{entry.id}] {entry.title}", "bold")
        say(entry.body + "…" * entry.cut)
    for skill in engaged.skills:
        say(f"\n[{skill.id}] Skill {skill.name}: {skill.path}/SKILL.md")
