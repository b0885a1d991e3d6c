"""What a file is, by its path."""

import re
import shlex
from collections.abc import Sequence
from fnmatch import fnmatchcase
from posixpath import basename, normpath

_CODE = re.compile(
    r"\.(py|[cm]?[jt]sx?|vue|go|rs|rb|java|kts?|scala|groovy|swift|m|mm|c|cc|cpp|cxx|h|hpp|cs|fs|php|exs?|erl|dart|lua"
    r"|pl|t|hs|ml|clj|zig|R|jl|(ba|z)?sh|bats|ps1|feature)$"
)
_TEST_FOLDER = re.compile(r"(^|/)(tests?|specs?|__tests__|e2e|testdata|\w+[._-]tests?|\w+\.?Tests|测试)/")
_TEST_NAME = re.compile(r"^tests?[_.-]|[_.-](tests?|spec|cy)\.\w+$|[a-z\d](Tests?|Spec|IT)\.\w+$|\.(bats|feature)$")
_SUPPORT = re.compile(
    r"(?i)(^|[/_.-])(fixtures?|testdata|data|support|helpers?|utils?|common|mocks?|stubs?|snapshots?|conftest|init|setup)"
    r"[/_.-]"
)
_PROSE = re.compile(r"\.(md|mdx|rst|adoc)$|(^|/)(README|CHANGELOG|CHANGES|NEWS)[^/]*$")
_SAMPLE = re.compile(r"(?i)(^|[/_.-])(docs?|examples?|samples?|fixtures?|mocks?|templates?)($|[/_.-])")
_DEPENDENCIES = re.compile(
    r"package\.json|(package-lock|npm-shrinkwrap|composer|deno)\.json|pnpm-lock\.yaml|bun\.lockb|.+\.lock|go\.(mod|sum)"
    r"|(requirements|constraints).*\.(txt|in)|pyproject\.toml|setup\.(py|cfg)|Pipfile|environment\.ya?ml|Cargo\.toml"
    r"|Gemfile|.+\.gemspec|pom\.xml|build\.(gradle(\.kts)?|sbt)|libs\.versions\.toml|.+\.csproj|mix\.exs|pubspec\.yaml"
    r"|Package\.(swift|resolved)|Podfile|vcpkg\.json|conanfile\.\w+|\.gitmodules"
)
_CI = re.compile(
    r"\.(github/(workflows|actions)|circleci|buildkite|gitlab/ci|(gitea|forgejo)/workflows|woodpecker|workflow|ci)/.+"
    r"|\.?(gitlab-ci|travis|drone|appveyor|cirrus|woodpecker|(azure|bitbucket)-pipelines|cloudbuild)\.ya?ml"
    r"|(.*/)?Jenkinsfile"
)
_CHECK_SETTINGS = re.compile(
    r"conftest\.py|noxfile\.py|\.?(pytest|tox|mypy)\.ini|\.?ruff\.toml|pyproject\.toml|setup\.cfg|package\.json"
    r"|\.(flake8|coveragerc|pylintrc|rspec|rubocop\.yml|(eslint|prettier)ignore|(eslintrc|mocharc|nycrc|golangci).*)"
    r"|(jest|vitest|playwright|cypress|eslint|karma)\.conf.+|tsconfig.*\.json|phpunit\.xml.*|\.?clippy\.toml|biome\.json"
)
_RECIPES = {"make": ("Makefile", "makefile", "GNUmakefile"), "just": ("justfile",), "rake": ("Rakefile",)}
_SHELLS = ("sh", "bash", "zsh", "dash", ".", "source")


def is_code(path: str) -> bool:
    return bool(_CODE.search(path))


def is_prose(path: str) -> bool:
    return bool(_PROSE.search(path))


def lists_dependencies(path: str) -> bool:
    return bool(_DEPENDENCIES.fullmatch(basename(path)))


def is_ci(path: str) -> bool:
    return bool(_CI.fullmatch(path))


def is_named_as_test(path: str) -> bool:
    """So that a runner finds it."""
    return is_code(path) and bool(_TEST_NAME.search(basename(path)))


class TestPaths:
    """The usual places of tests, and those that the repository names: files, folders or globs."""

    def __init__(self, named: Sequence[str] = ()) -> None:
        self._named = [normpath(each).lstrip("/") for each in named]

    def __contains__(self, path: str) -> bool:
        return self._names(path) or is_named_as_test(path) or bool(_TEST_FOLDER.search(path))

    def may_hold_tests(self, path: str) -> bool:
        return path in self or path.endswith((".rs", "conftest.py"))  # Rust's stand beside the code

    def is_test_itself(self, path: str) -> bool:
        """Not a test's data or helper."""
        runs = self._names(path) or is_code(path) or bool(re.fullmatch(r"[a-z\d_-]+", basename(path)))
        return is_named_as_test(path) or (path in self and runs and not is_prose(path) and not _SUPPORT.search(path))

    def is_sample(self, path: str) -> bool:
        """Where made-up keys are at home."""
        return path in self or is_prose(path) or bool(_SAMPLE.search(path))

    def _names(self, path: str) -> bool:
        return any(fnmatchcase(path, each) or fnmatchcase(path, f"{each}/*") for each in self._named)


def belongs_to_check(path: str, command: str) -> bool:
    """A checker's settings, or a script that the command runs. A file that it only reads is what it checks."""
    if _CHECK_SETTINGS.fullmatch(basename(path)):
        return True
    for part in re.split(r"[;&|()\n]+", command):
        try:
            words = [normpath(word) for word in shlex.split(part) if not re.match(r"-|\w+=", word)]
        except ValueError:
            words = part.split()
        if not words:
            continue
        runs = words[:2] if basename(words[0]) in _SHELLS else words[:1]
        checker = path in words and is_code(path) and re.search(r"check|test|verify|lint", path)
        # A check may start in a folder below the top.
        if (
            any(f"/{path}".endswith(f"/{each}") for each in runs)
            or checker
            or basename(path) in _RECIPES.get(words[0], ())
        ):
            return True
    return False
