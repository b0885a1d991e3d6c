"""A skill as a folder with a SKILL.md, in the Agent Skills format."""

import os
import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import msgspec

from vivad.knowledge.records import KnowledgeEntry, SkillFile
from vivad.model.errors import VivaError
from vivad.model.knowledge import LONGEST_BODY, LONGEST_TITLE, SkillName
from vivad.model.redaction import MASK, redact

MAIN = "SKILL.md"
MOST_FILES = 500
MOST_BYTES = 10 << 20
LONGEST_HEADER = 8000  # which also bounds how deep its YAML can nest
_LITTER = {".git", ".DS_Store", "__pycache__", "__MACOSX", "node_modules", ".venv", "Thumbs.db", ".env"}
_KEY_LIKE = re.compile(r"-----BEGIN [A-Z ]{0,20}PRIVATE KEY[^-]{0,6}-----[^-]*+(?:-----END)?|[\w.-]{20,}", re.ASCII)
_WORDS = re.compile(r"(?:[a-z0-9]{1,15}(?:[-._]|\Z))+")  # such as sk-learn-pipelines-2
_HEADER = re.compile(rf"(?s)\A---.{{0,{LONGEST_HEADER}}}?\n---")
_ONE_LINE_FIELD = re.compile(r"""(?m)^([\w-]+): +([^\s"'|>].*)(?=\n++[\w#-])""")
_FORMAT = "Start it with `---`, a `name:` line, a `description:` line and `---`; the instructions follow."


class Skill(msgspec.Struct):
    folder: Path
    name: str
    description: str
    instructions: str
    files: list[SkillFile]
    masked: list[str]  # the files in which a secret was masked


def read_skills(path: Path, secrets: Sequence[str]) -> list[Skill]:
    """`path` is a skill's folder, its SKILL.md, or a folder of skills."""
    if path.is_file():
        mains = [path] if path.name == MAIN else []
    else:
        mains = [path / MAIN] if (path / MAIN).is_file() else sorted(path.glob(f"[!.]*/{MAIN}"))
    if not mains:
        raise VivaError("NOT_FOUND", f"there is no {MAIN} in {path}", "Give a skill's folder, or a folder of skills.")
    skills: dict[str, Skill] = {}
    for folder in dict.fromkeys(main.parent.resolve() for main in mains):
        skill = _read_skill(folder, secrets)
        if (twin := skills.setdefault(skill.name, skill)) is not skill:
            hint = f"Change the `name` in one {MAIN}, or import only one of them."
            raise VivaError("CONFLICT", f"{twin.folder} and {folder} are both named {skill.name}", hint)
    return list(skills.values())


def write_skill(folder: Path, files: Iterable[SkillFile], writable: bool) -> None:
    for file in files:
        target = folder / file.path
        target.parent.mkdir(parents=True, exist_ok=True)
        target.write_bytes(file.content)
        target.chmod(0o444 | 0o111 * file.executable | 0o200 * writable)


def rewritten(earlier: list[SkillFile], skill: KnowledgeEntry) -> list[SkillFile]:
    """The files of a skill that was given as text. It keeps the other files and fields of its `earlier` version."""
    import frontmatter

    post = frontmatter.loads(next((file.content.decode() for file in earlier if file.path == MAIN), ""))
    post.content = skill.body
    post.metadata |= {"name": skill.name, "description": skill.title}
    main = SkillFile(MAIN, False, f"{frontmatter.dumps(post, sort_keys=False, width=10_000)}\n".encode())
    return [main, *(file for file in earlier if file.path != MAIN)]


def name_for(title: str, entry_id: str) -> str:
    words = re.findall(r"[a-z0-9]+", title.lower()) if title.isascii() else []
    return "-".join(words)[:64].rstrip("-") or f"skill-{entry_id}"


def without_secrets(content: bytes, secrets: Sequence[str]) -> bytes:
    """Only unmistakable keys are masked: taking `sort_key=column_1` for one would break a script."""
    text = content.decode(errors="surrogateescape")  # a script in GBK may hold a key too
    for secret in secrets:
        text = text.replace(secret, MASK)
    text = _KEY_LIKE.sub(lambda found: found[0] if _WORDS.fullmatch(found[0]) else redact(found[0]), text)
    return text.encode(errors="surrogateescape")


def _read_skill(folder: Path, secrets: Sequence[str]) -> Skill:
    found = {file.path: file for file in _files_in(folder)}
    clean = {path: without_secrets(file.content, secrets) for path, file in found.items()}
    masked = [path for path, file in found.items() if clean[path] != file.content]
    try:
        # The CLIs want the header on the very first line.
        text = re.sub(r"\r\n?", "\n", clean[MAIN].decode("utf-8-sig")).strip() + "\n"
        text = _HEADER.sub(lambda header: _ONE_LINE_FIELD.sub(_quoted_if_need_be, header[0]), text)
        name, description, instructions = _parse(text)
    except UnicodeDecodeError:
        raise VivaError("INVALID", f"{folder / MAIN} is not UTF-8", "Save it as UTF-8.") from None
    except ValueError as error:
        raise VivaError("INVALID", f"{folder / MAIN}: {error}", _FORMAT) from None
    clean[MAIN] = text.encode()
    files = [SkillFile(path, found[path].executable, clean[path]) for path in sorted(found)]
    return Skill(folder, name, description, instructions, files, masked)


def _quoted_if_need_be(field: re.Match[str]) -> str:
    """Claude Code takes `argument-hint: [file] [page]` and `description: Use when: x`, though they are not YAML."""
    import yaml  # type: ignore[import-untyped]

    try:
        yaml.load(field[0], yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError):
        return f"{field[1]}: {msgspec.json.encode(field[2].strip()).decode()}"
    return field[0]


def _parse(text: str) -> tuple[str, str, str]:
    import yaml
    from frontmatter.default_handlers import YAMLHandler

    handler = YAMLHandler()
    if not handler.detect(text) or len(handler.FM_BOUNDARY.findall(text)) < 2:
        raise ValueError("it has no header between two `---` lines")
    header, instructions = handler.split(text)
    if len(header) > LONGEST_HEADER or len(instructions) > LONGEST_BODY:
        raise ValueError(f"its header may have {LONGEST_HEADER} characters, and its instructions {LONGEST_BODY}")
    try:
        fields = handler.load(header, Loader=yaml.BaseLoader)  # so that `name: 2048` or `name: no` stays text
    except (yaml.YAMLError, RecursionError) as error:
        raise ValueError(_why_not_yaml(header, error)) from None
    name, description = (_field(fields, key) for key in ("name", "description"))
    try:
        msgspec.convert(name, SkillName)
    except msgspec.ValidationError:
        raise ValueError(f"the name {name[:80]!r} must be up to 64 letters, digits and single hyphens") from None
    # The CLIs take a longer description than the format allows, and SKILL.md keeps all of it.
    title = description if len(description) <= LONGEST_TITLE else description[: LONGEST_TITLE - 1] + "…"
    return unicodedata.normalize("NFC", name), title, instructions.strip() or description


def _why_not_yaml(header: str, error: Exception) -> str:
    for number, line in enumerate(header.split("\n"), 1):
        if odd := next((char for char in line if not char.isprintable()), None):
            return f"line {number}: the header is not YAML, and holds the invisible character {odd!a}"
    where = f"line {mark.line + 1}: " if (mark := getattr(error, "problem_mark", None)) else ""
    cause = getattr(error, "problem", None) or "it nests too deep"
    return f"{where}the header is not YAML ({cause}); quote a value that holds `: `"


def _field(fields: object, key: str) -> str:
    value = fields.get(key) if isinstance(fields, dict) else None
    if not isinstance(value, str) or not value.strip():
        raise ValueError(f"its header needs a `{key}`, as text")
    return value.strip()


def _files_in(folder: Path) -> Iterator[SkillFile]:
    count = size = 0
    for parent, folders, names in os.walk(folder):
        folders[:] = [name for name in folders if name not in _LITTER]
        linked = [name for name in folders if Path(parent, name).is_symlink()]
        for path in (Path(parent, name) for name in names + linked if name not in _LITTER and name[:2] != "._"):
            # A link out of the folder could hand one of the owner's own files to every run.
            if not path.is_file() or not path.resolve().is_relative_to(folder) or not str(path).isprintable():
                hint = "Put a copy with a plain name in its place, or remove it."
                raise VivaError("INVALID", f"{str(path)!r} is not a plain file within the skill", hint)
            status = path.stat()
            count, size = count + 1, size + status.st_size
            if count > MOST_FILES or size > MOST_BYTES:
                limits = f"{MOST_FILES} files and {MOST_BYTES >> 20} MiB"
                raise VivaError("TOO_LARGE", f"{folder} passes a skill's limit of {limits}", "Remove large files.")
            yield SkillFile(path.relative_to(folder).as_posix(), bool(status.st_mode & 0o100), path.read_bytes())
