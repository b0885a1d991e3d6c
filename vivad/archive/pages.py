"""The Markdown of an export. It is made from the records, so it holds nothing that they do not."""

import base64
import re
from collections.abc import Callable, Iterator
from pathlib import Path

import msgspec

from vivad.archive.lines import Manifest, file_of
from vivad.archive.queries import grouped
from vivad.knowledge.records import SkillFile
from vivad.knowledge.skill_folder import write_skill
from vivad.model.markdown import fenced
from vivad.store.bulk import Row

_ABOUT = """# Viva export

Made at {manifest.created_at} by Viva {manifest.version}, of {whom}. Secrets are masked.

| Path | Holds |
|---|---|
| `members/` | Each member's principles, memory, skill set and runs |
| `knowledge.md` | The team's and the projects' knowledge |
| `skills/` | The skills in force, as `SKILL.md` folders |
| `attachments/` | The files attached to tasks and schedules, if any |
| `records/` | All of it and more as JSON Lines, one file for each table |

`vivactl import FOLDER` reads `manifest.json`, `records/` and `attachments/` into an empty home.
The rest is for people and other tools.
"""
_FACTS = ("id", "kind", "status", "provenance", "source", "created_at", "supersedes", "ended_for")


def write_pages(folder: Path, manifest: Manifest) -> None:
    whom = f"the member {_text(manifest.member)}" if manifest.member else "a whole home"
    (folder / "README.md").write_text(_ABOUT.format(manifest=manifest, whom=whom), "utf-8")
    (folder / "members").mkdir()
    with grouped(_items(folder)) as items:
        owners = {"team": "The team"} | {
            row["id"]: f"Project {_text(row['name'])}" for row in _rows(folder, "projects")
        }
        _write(folder / "knowledge.md", "# Knowledge", items, [(name, id, "Knowledge") for id, name in owners.items()])
        for member in _rows(folder, "members"):
            facts = _text(f"Role: {member['role']}. Engine: {member['engine']}. {member['notes']}")
            sections = [(part, member["id"], part) for part in ("Principles", "Knowledge", "Skills", "Runs")]
            name = "-".join([*re.findall(r"\w+", member["name"][:40]), member["id"]])
            _write(folder / "members" / f"{name}.md", f"# {_text(member['name'])}\n\n{facts}", items, sections)
    _write_skills(folder)


def _items(folder: Path) -> Iterator[tuple[str, str, str]]:
    """Each as its owner, the part of the page that it belongs in, and its text."""
    for entry in _rows(folder, "knowledge"):
        if entry["kind"] != "skill":
            yield entry["owner"], "Principles" if entry["kind"] == "principle" else "Knowledge", _entry(entry)
    for row in _rows(folder, "skill_sets"):
        yield row["member_id"], "Skills", f"- {row['name']}: weight {row['weight']:.2f} at {row['at']}"
    titles = {task["id"]: task["title"] for task in _rows(folder, "tasks")}
    for run in _rows(folder, "executions"):
        told = f"{run['started_at']}, {run['id']} on {run['engine']['id']}, {run['status']}: {titles[run['task_id']]}"
        yield run["member_id"], "Runs", f"- {_text(told)}"


def _write(
    path: Path, opening: str, items: Callable[[str, str], Iterator[str]], sections: list[tuple[str, str, str]]
) -> None:
    """A section is a heading, an owner and a part. An empty one is left out."""
    with path.open("w", encoding="utf-8") as page:
        page.write(f"{opening}\n")
        for heading, owner, part in sections:
            for number, text in enumerate(items(owner, part)):
                page.write(f"{text}\n" if number else f"\n## {heading}\n\n{text}\n")


def _write_skills(folder: Path) -> None:
    names = {row["id"]: row["name"] for row in _rows(folder, "knowledge") if row["name"] and row["status"] == "active"}
    for row in _rows(folder, "skill_files"):
        if name := names.get(row["entry_id"]):
            file = SkillFile(row["path"], bool(row["executable"]), base64.b64decode(row["content"]))
            write_skill(folder / "skills" / name, [file], writable=True)


def _rows(folder: Path, table: str) -> Iterator[Row]:
    with file_of(folder, table).open("rb") as file:
        yield from map(msgspec.json.decode, file)


def _entry(entry: Row) -> str:
    facts = "\n".join(f"- {name}: {_text(entry[name])}" for name in _FACTS if entry[name])
    return f"### {_text(entry['title'])}\n\n{facts}\n\n{fenced(entry['body'])}\n"


def _text(text: str) -> str:
    """One line, in which no viewer finds a link, an image or HTML."""
    return re.sub(r"[\\`*\[\]<>]", r"\\\g<0>", " ".join(text.split()))
