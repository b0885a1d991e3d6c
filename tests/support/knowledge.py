"""Setting up knowledge, and acting as a run."""

import json
from contextlib import contextmanager

from support.harness import until
from vivactl.client import Client


def add(viva, title, body=None, kind="team_knowledge", **more):
    return viva.call("knowledge.add", kind=kind, title=title, body=body or title, provenance="a test", **more)["id"]


def skill_folder(parent, name, description="Does a thing.", body="Follow these steps.", **files):
    folder = parent / name
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "SKILL.md").write_text(f"---\nname: {name}\ndescription: {description}\n---\n\n{body}\n")
    for path, content in files.items():
        (folder / path).write_bytes(content)
    return folder


def claude_transcript(path, session, *turns):
    """Turns alternate between the user and the agent."""
    lines = [{"type": "queue-operation", "sessionId": session}]
    for number, text in enumerate(turns):
        role = ("user", "assistant")[number % 2]
        message = {"role": role, "content": [{"type": "text", "text": text}] if number % 2 else text}
        lines.append({"type": role, "sessionId": session, "timestamp": "2026-03-01T10:00:00.000Z", "message": message})
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(json.dumps(line) + "\n" for line in lines))
    return path


class Inside:
    """A live run: its own socket, and its files."""

    def __init__(self, viva, id):
        self.id, self.files = id, viva.home / "runs" / id / "files"
        self.client = Client(str(self.files / "socket"), patience=0)
        self.call = self.client.call
        self.brief = (self.files / "brief.md").read_text()

    @property
    def skills(self):
        return {folder.name for folder in self.files.glob("skills/*")}


@contextmanager
def inside(viva, text, to="dev", **options):
    started = viva.run(text, to, prompt="exec sleep 600", **options)
    run = Inside(
        viva, started["execution_id"] or until(lambda: viva.call("executions", task=started["task_id"]))[0]["id"]
    )
    try:
        yield run
    finally:
        run.client.close()
        viva.call("stop", id=run.id)
        viva.wait(run.id)


def ids(records):
    return [record["id"] for record in records]
