"""The owner's settings for package managers, such as a mirror, as files for a run's home without their secrets."""

import os
import re
import tomllib
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, NamedTuple
from xml.etree import ElementTree

import structlog
import tomli_w

from vivad.system.environment import places
from vivad.system.settings_files import URL_LOGIN, is_secret_line, read_settings

CARGO = ".cargo/config.toml"
_MAVEN = ".m2/settings.xml"
_PROXY = re.compile(r"(?im)^[ \t]*(:?https?[_-]?)?proxy(_servers:(\n[ \t].*)*|[ =:].*)\n")
_SECRET_KEY = re.compile(
    r"token|secret|passw|passphrase|credential|auth(?!or\b)|username|header|client.?cert|^(env|vars|key|otp)$|[_-]key|keyfile",
    re.IGNORECASE,
)
_SECRET_IN_URL = re.compile(r"(?<=://)([^/\s]+)/t/[^/\s]+|\?[\w-]+=[^\s\"']*")  # conda's tokens, and any query
_CERTIFICATE = re.compile(r"""(?im)^\s*(?:cafile|cert|cainfo|ssl_verify|httpsCaFilePath)\W+?([~/][^"'\n]*)""")
_MAVEN_PARTS = {"mirrors", "profiles", "activeProfiles", "pluginGroups", "proxies", "offline"}
# Java asks the account for the home. mvn splits its options at spaces.
_MAVENRC = 'case $HOME in *" "*) ;; *) MAVEN_OPTS="$MAVEN_OPTS -Duser.home=$HOME" ;; esac\n'


def _without_login(text: str) -> str:
    return _SECRET_IN_URL.sub(r"\1", URL_LOGIN.sub("://", text))


def _is_secret(line: str) -> bool:
    """So is npm's `//host/:...`, and a lone word, which is no setting."""
    key = re.split(r"""[=:\s"']""", re.sub(r"""^\s*["']?(@[^:]*:)?""", "", line))[0]
    lone = re.fullmatch(r"\w[\w.-]*", line)
    return bool(key.startswith("//") or _SECRET_KEY.search(key) or lone or is_secret_line(line))


def clean_lines(text: str) -> str:
    """For INI files and plain YAML. What is indented below a secret goes with it."""
    kept, dropped_at = [], None
    for line in map(_without_login, text.splitlines()):
        words, depth = line.strip(), len(line) - len(line.lstrip())
        if not words or words[0] in "#;" or (dropped_at is not None and depth > dropped_at):
            continue
        secret = _is_secret(line)
        dropped_at = depth if secret else None
        if not secret:
            kept.append(re.sub(r"\s+[#;].*", "", line) + "\n")
    return "".join(kept)


def clean_toml(text: str) -> str:
    def clean(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: clean(each) for key, each in value.items() if not (_SECRET_KEY.search(key) or secret(each))}
        if isinstance(value, list):
            return [clean(each) for each in value if not secret(each)]
        return _without_login(value) if isinstance(value, str) else value

    def secret(value: Any) -> bool:
        return isinstance(value, str) and is_secret_line(_without_login(value))

    return tomli_w.dumps(clean(tomllib.loads(text)))


def clean_maven(text: str) -> str:
    root = ElementTree.fromstring(text.strip())
    for element in root.iter():
        element.tag, element.attrib = element.tag.rpartition("}")[2], {}
        element.text = element.text and _without_login(element.text)
    root[:] = [part for part in root if part.tag in _MAVEN_PARTS]
    for element in root.iter():
        element[:] = [part for part in element if part.tag not in ("properties", "username", "password")]
    return ElementTree.tostring(root, encoding="unicode")


def _clean_bundler(text: str) -> str:
    """Any other key may be a host's name, with its login as the value."""
    return clean_lines("\n".join(line for line in text.splitlines() if line.startswith(("---", "BUNDLE_MIRROR__"))))


_MAC = "Library/Application?Support"
# The file in a run's home, how it is cleaned, and the other places where the owner may have it. The first found counts.
#: A run's home starts with copies of your settings for git and of these files, less tokens, passwords and comments. So
#: a mirror works, and one that needs a login needs `--setup-env` or `--pass-env`. Shell start-up files are not copied.
#: mise trusts the project's settings.
_FILES: dict[str, tuple[Callable[[str], str], str]] = {
    ".npmrc": (clean_lines, "$NPM_CONFIG_USERCONFIG $npm_config_userconfig"),
    ".yarnrc": (clean_lines, ""),
    ".yarnrc.yml": (clean_lines, ""),
    ".bunfig.toml": (clean_toml, "$XDG_CONFIG_HOME/.bunfig.toml"),
    ".config/pnpm/rc": (clean_lines, "$XDG_CONFIG_HOME/pnpm/rc"),
    ".config/pnpm/config.yaml": (clean_lines, "$XDG_CONFIG_HOME/pnpm/config.yaml"),
    ".config/pip/pip.conf": (clean_lines, f"$PIP_CONFIG_FILE $XDG_CONFIG_HOME/pip/pip.conf {_MAC}/pip/pip.conf"),
    ".pip/pip.conf": (clean_lines, ""),
    ".config/uv/uv.toml": (clean_toml, "$UV_CONFIG_FILE $XDG_CONFIG_HOME/uv/uv.toml"),
    ".condarc": (clean_lines, "$CONDARC"),
    ".config/go/env": (clean_lines, "$XDG_CONFIG_HOME/go/env"),
    "Library/Application Support/go/env": (clean_lines, ""),
    CARGO: (clean_toml, "$CARGO_HOME/config.toml $CARGO_HOME/config .cargo/config.toml .cargo/config"),
    _MAVEN: (clean_maven, ""),
    ".gemrc": (clean_lines, ""),
    ".bundle/config": (_clean_bundler, ""),
    ".config/mise/config.toml": (clean_toml, "$MISE_GLOBAL_CONFIG_FILE $XDG_CONFIG_HOME/mise/config.toml"),
    ".tool-versions": (clean_lines, ""),
    ".config/nix/nix.conf": (clean_lines, "$XDG_CONFIG_HOME/nix/nix.conf"),
}
NAMED = sorted({name for _, elsewhere in _FILES.values() for name in re.findall(r"\$(\w+)", elsewhere)})


class ToolSettings(NamedTuple):
    files: dict[str, str]
    certificates: list[Path]  # that the files name
    sources: list[Path]


def find_settings(home: Path, environ: Mapping[str, str]) -> ToolSettings:
    files, sources = {}, []
    for name, (clean, elsewhere) in _FILES.items():
        candidates = list(dict.fromkeys([*places(elsewhere, home, environ), home / name]))
        sources += candidates
        if source := next(filter(os.path.isfile, candidates), None):
            try:
                files[name] = clean(read_settings(source))
            except (OSError, ValueError, RecursionError, ElementTree.ParseError) as error:
                structlog.get_logger().warning("settings.left_out", file=str(source), cause=type(error).__name__)
    if _MAVEN in files:
        files[".mavenrc"] = _MAVENRC
    named = [home / path.strip().removeprefix("~/") for text in files.values() for path in _CERTIFICATE.findall(text)]
    return ToolSettings(files, [path for path in named if os.path.isfile(path)], sources)


def behind_proxy(files: Mapping[str, str], port: int, password: str | None) -> dict[str, str]:
    """The files for a run that reaches only Viva's proxy. The variables name that, but Maven reads none."""
    login = f"<username>viva</username><password>{password}</password>" if password else ""
    where = f"<host>127.0.0.1</host><port>{port}</port>{login}<nonProxyHosts>localhost|127.0.0.1</nonProxyHosts>"
    proxies = "".join(f"<proxy><id>{s}</id><protocol>{s}</protocol>{where}</proxy>" for s in ("http", "https"))
    others = re.sub(r"(?s)</?settings ?/?>|<proxies ?/>|<proxies>.*</proxies>", "", files.get(_MAVEN, ""))
    maven = {_MAVEN: f"<settings><proxies>{proxies}</proxies>{others}</settings>", ".mavenrc": _MAVENRC}
    return {name: _PROXY.sub("", text) for name, text in files.items()} | maven
