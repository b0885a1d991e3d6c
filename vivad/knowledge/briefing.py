"""How principles, knowledge and skills read in a brief."""

from pathlib import Path

from vivad.knowledge.records import KnowledgeEntry
from vivad.model.markdown import quoted

LONGEST_EXCERPT = 1500
LONGEST_LABEL = 200
LONGEST_LISTED = 66  # of a title in the list; 200 such fit beside the whole entries
_KINDS = {
    "personal_memory": "your own memory",
    "self_model_candidate": "an unconfirmed observation about you",
    "project_knowledge": "about this project",
    "team_knowledge": "the team's",
}
_REMEMBERING = """## Remembering

- `vivactl knowledge search WORDS` finds what the team knows, and `vivactl session search WORDS` your earlier sessions.
- If you learn something that recurs, surprises or is costly to work out again, propose it to the owner:
  `vivactl knowledge add --kind KIND --title TITLE --body TEXT --provenance "HOW YOU KNOW"`. KIND is project_knowledge,
  team_knowledge, personal_memory or skill. Most runs have nothing to propose."""
_LISTED = """## More knowledge, by title

Before you start, read each that may bear on your task, in whatever words or language: `vivactl knowledge show ID`.
"""
_MORE = "\nThere are more, which `vivactl knowledge search WORDS` finds."
_USED = "When one really shapes your work, say so with `vivactl knowledge used ID`."


def sections_for(
    principles: list[KnowledgeEntry], entries: list[KnowledgeEntry], skills: list[KnowledgeEntry], folder: Path
) -> list[str]:
    sections = []
    if principles:
        rules = "\n".join(f"- [{rule.id}] " + "\n  ".join(rule.body.splitlines()) for rule in principles)
        sections.append(f"## Your principles\n\nThe owner approved these rules. Keep to them.\n\n{rules}")
    if entries:
        lead = f"The most relevant come first. {_USED} If one is wrong, propose `vivactl knowledge supersede ID`."
        sections.append("\n\n".join(["## Knowledge", lead, *map(line_for, entries)]))
    if skills:
        lines = "\n".join(f"- [{skill.id}] {skill.name}: {_label(skill.title)}" for skill in skills)
        sections.append(f"## Skills\n\nEach is described in {folder}/NAME/SKILL.md. {_USED}\n\n{lines}")
    return [*sections, _REMEMBERING]


def list_for(titles: list[tuple[str, str]], room: int) -> str | None:
    """As many ids and titles as fit. The agent tells which bear on its task better than any search by words."""
    lines = [_LISTED]
    room -= len(_LISTED) + len(_MORE) + 2
    for id, title in titles:
        line = f"- {id} {title[:LONGEST_LISTED]}{'…' * (len(title) > LONGEST_LISTED)}"
        if (room := room - len(line) - 1) < 0:
            return "\n".join([*lines, _MORE]) if lines[1:] else None
        lines.append(line)
    return "\n".join(lines) if titles else None


def line_for(entry: KnowledgeEntry) -> str:
    lines = [f"### [{entry.id}] {_label(entry.title)}", f"({_KINDS[entry.kind]}; from: {_label(entry.provenance)})"]
    lines.append(quoted(entry.body[:LONGEST_EXCERPT]))
    if len(entry.body) > LONGEST_EXCERPT:
        lines.append(f"The rest: `vivactl knowledge show {entry.id}`")
    return "\n".join(lines)


def _label(text: str) -> str:
    return " ".join(text[:LONGEST_LABEL].split()) + "…" * (len(text) > LONGEST_LABEL)
