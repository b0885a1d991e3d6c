"""The Markdown of an export. It is made from the records, so it holds nothing that they do not."""

import base64
import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import msgspec

from vivad.archive.lines import Manifest, file_of
from vivad.archive.schema import Row
from vivad.knowledge.skill_folder import SkillFile, write_skill

_ABOUT = """# Viva export

Made at {manifest.created_at} by Viva {manifest.version}, of {whom}. Secrets are masked.

| Path | Holds |
|---|---|
| `members/` | Each member's principles, memory, skill set and runs |
| `knowledge.md` | The team's and the projects' knowledge |
| `skills/` | The skills in force, as `SKILL.md` folders |
| `records/` | All of it and more as JSON Lines, one file for each table |

`vivactl import FOLDER` reads `manifest.json` and `records/` into an empty home. The rest is for people and other tools.
"""
_FACTS = ("id", "kind", "status", "provenance", "source", "created_at", "supersedes", "ended_for")


def write_pages(folder: Path, manifest: Manifest) -> None:
    whom = f"the member {_text(manifest.member)}" if manifest.member else "a whole home"
    (folder / "README.md").write_text(_ABOUT.format(manifest=manifest, whom=whom), "utf-8")
    projects = {project["id"]: project["name"] for project in _rows(folder, "projects")}
    sections: defaultdict[tuple[str, str], list[str]] = defaultdict(list)
    skills = {}
    for entry in _rows(folder, "knowledge"):
        if entry["kind"] != "skill":
            sections[entry["owner"], "Principles" if entry["kind"] == "principle" else "Knowledge"].append(
                _entry(entry)
            )
        elif entry["status"] == "active":
            skills[entry["id"]] = folder / "skills" / entry["name"]
    for row in _rows(folder, "skill_sets"):
        sections[row["member_id"], "Skills"].append(f"- {row['name']}: weight {row['weight']:.2f} at {row['at']}")
    titles = {task["id"]: task["title"] for task in _rows(folder, "tasks")}
    for run in _rows(folder, "executions"):
        told = f"{run['started_at']}, {run['id']} on {run['engine']['id']}, {run['status']}: {titles[run['task_id']]}"
        sections[run["member_id"], "Runs"].append(f"- {_text(told)}")
    owners = {"team": "The team"} | {id: f"Project {_text(name)}" for id, name in projects.items()}
    _write(folder / "knowledge.md", "# Knowledge", {name: sections[id, "Knowledge"] for id, name in owners.items()})
    for member in _rows(folder, "members"):
        facts = _text(f"Role: {member['role']}. Engine: {member['engine']}. {member['notes']}")
        parts = {name: sections[member["id"], name] for name in ("Principles", "Knowledge", "Skills", "Runs")}
        name = "-".join([*re.findall(r"\w+", member["name"][:40]), member["id"]])
        _write(folder / "members" / f"{name}.md", f"# {_text(member['name'])}\n\n{facts}", parts)
    for row in (row for row in _rows(folder, "skill_files") if row["entry_id"] in skills):
        file = SkillFile(row["path"], bool(row["executable"]), base64.b64decode(row["content"]))
        write_skill(skills[row["entry_id"]], [file], writable=True)


def _rows(folder: Path, table: str) -> Iterator[Row]:
    with file_of(folder, table).open("rb") as file:
        yield from map(msgspec.json.decode, file)


def _write(path: Path, opening: str, sections: dict[str, list[str]]) -> None:
    path.parent.mkdir(exist_ok=True)
    parts = (f"## {heading}\n\n" + "\n".join(items).rstrip() for heading, items in sections.items() if items)
    path.write_text("\n\n".join([opening, *parts]) + "\n", "utf-8")


def _entry(entry: Row) -> str:
    facts = "\n".join(f"- {name}: {_text(entry[name])}" for name in _FACTS if entry[name])
    fence = "`" * (max(map(len, re.findall("``+", entry["body"])), default=2) + 1)
    return f"### {_text(entry['title'])}\n\n{facts}\n\n{fence}text\n{entry['body']}\n{fence}\n"


def _text(text: str) -> str:
    """One line, in which no viewer finds a link, an image or HTML."""
    return re.sub(r"[\\`*\[\]<>]", r"\\\g<0>", " ".join(text.split()))
