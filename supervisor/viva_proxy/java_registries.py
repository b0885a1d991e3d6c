"""Maven and Gradle cannot tell their default repositories without downloading from them, so their files are read."""

import os
import re
import shutil
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from viva_proxy.hosts import Host, hosts_in

# For each tool: the variable that names its installation, where its wrapper and SDKMAN put one, and which files of
# which of its archives name the repositories.
_TOOLS = {
    "mvn": (
        "MAVEN_HOME",
        ".m2/wrapper/dists/*/*/ .m2/wrapper/dists/*/*/*/ .sdkman/candidates/maven/current/",
        {"lib/maven-model-builder*.jar": "pom-4.0.0.xml"},
    ),
    "gradle": (
        "GRADLE_HOME",
        ".gradle/wrapper/dists/*/*/*/ .sdkman/candidates/gradle/current/",
        {
            "lib/gradle-core-api-*.jar": "/ArtifactRepositoryContainer.class",
            "lib/gradle-dependency-management-*.jar": "/BaseRepositoryFactory.class",
            "lib/plugins/gradle-dependency-management-*.jar": "/BaseRepositoryFactory.class",
        },
    ),
}
_URL = re.compile(rb"https://[a-z0-9.-]+(?=/[\w/]*(?:maven2|m2)\b)")


def java_registries(environ: Mapping[str, str]) -> list[Host]:
    home, urls = Path(environ.get("HOME", "/")), list[bytes]()
    for tool, (variable, usual, sources) in _TOOLS.items():
        roots = [Path(environ[variable])] if environ.get(variable) else []
        if program := shutil.which(tool, path=environ.get("PATH")):
            root = Path(os.path.realpath(program)).parent.parent
            roots += [root, root / "libexec"]  # Homebrew's program is a script that leads there
        roots += [root for pattern in usual.split() for root in home.glob(pattern)]
        for pattern, name in sources.items():
            urls += [url for root in roots for jar in root.glob(pattern) for url in _urls(jar, name)]
    return hosts_in(b" ".join(urls).decode())


def _urls(jar: Path, name: str) -> Iterator[bytes]:
    with suppress(OSError, zipfile.BadZipFile), zipfile.ZipFile(jar) as archive:
        for member in archive.namelist():
            if member.endswith(name):
                yield from _URL.findall(archive.read(member))
