"""Which skills a tool call loads: by the CLI's tool for that, or by reading a SKILL.md."""

import re

from vivad.agents.events import Called
from vivad.agents.loose import Loose

LONGEST_COMMAND = 4000

_SKILL_FILE = re.compile(r"""/([^/\s"']{1,100})/SKILL\.md\b""")
_PRINTING = re.compile(r"""(?:^|[\s"';&|(])(?:cat|head|nl|less|bat|sed -n)\s([^;&|>\n]*+)(?!>)""")


def loaded_by(call: Called) -> list[str]:
    arguments = Loose(call.arguments)
    match call.tool.lower():
        case "skill" | "activate_skill":
            name = arguments["skill"].text or arguments["name"].text
            return [name[:100]] if name else []
        case "read" | "read_file":
            return _SKILL_FILE.findall(
                arguments["file_path"].text or arguments["filePath"].text or arguments["path"].text
            )
    command = arguments["command"].text[:LONGEST_COMMAND]
    if "SKILL.md" not in command:
        return []
    return [name for files in _PRINTING.findall(command) for name in _SKILL_FILE.findall(files)]
