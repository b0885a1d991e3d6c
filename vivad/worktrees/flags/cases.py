"""Finds the tests in a source file, and the marks that switch one off. It reads lines, and parses no language."""

import re
from collections import Counter
from collections.abc import Iterator

_LONGEST_LINE = 500
_CASE = re.compile(
    r"(?:(?:async|public|export|static) )*(?:def|func|function|void|sub) (?:\([^)]*\) )?((?:[tT]est|Fuzz)\w*)"
    r"|(test\w*) ?\(\) ?\{"
    r"|(?:Deno\.|t\.)?[xf]?(?:it|test|specify|scenario|It)(?:\.\w+)*(?:\(.*\))?[( ] ?(?P<quote>[\"'`])(.+?)(?P=quote)"
    r"|@test [\"'](.+)[\"']"
    r"|(?:TEST|TEST_[FP]|TEST_CASE|BOOST_AUTO_TEST_CASE)\((.+)\)"
    r"|Scenario(?: Outline)?: (.+)"
)
_ANNOTATION = re.compile(r"#\[(\w+::)?(rs)?test\b|@(Parameterized)?Test\b(?!\w)|\[(Fact|Theory|Test|TestMethod)\b")
_ANNOTATED = re.compile(r"(?:fn|fun|func|void|def|Task) (\w+|`.+`)")
_ATTACHED = ("@", "#[", "[")  # to the test below
_SKIP = re.compile(
    r"\bmark\.(skip|skipif|xfail)\b|\bpytest\.(skip|xfail|importorskip)\(|@(unittest\.)?(skip\w*|expectedFailure)\b"
    r"|\.skipTest\(|\braise (unittest\.)?SkipTest|\bcollect_ignore|__test__ ?= ?False"
    r"|\b(it|test|describe|context|suite|this|t)\.(skip|skipIf|todo|fixme|failing)\b|^x(it|test|describe|context)\b"
    r"|[{,] ?skip: ?(true|[\"'])|\b[tbc]\.Skip(f|Now)?\(|^// ?(go:|\+)build ignore|#\[ignore\b|@(Disabled|Ignore)\b"
    r"|\[Ignore\b|\(Skip ?=|\bDISABLED_|GTEST_SKIP|XCTSkip|markTest(Skipped|Incomplete)|^(skip|pending)( [\"']|$)"
    r"|@tag :skip"
)
_ONLY = re.compile(r"^((it|test|describe|context|suite)\.only\b|f(it|describe)\([\"'`])")
_DEFINITION = re.compile(
    r"\b(?:def|func|function|fn|fun|class|struct|type|interface|enum|trait|module)\s+(?:\([^)]*\)\s*|self\.)?(\w+)"
    r"|^(?:export |pub )?(?:(?:const|let|var|static) )?(\w+) ?(?::[^=]+)?=[^=]|\bexports\.(\w+) ?="
    r"|^\s*(?:[\w<>\[\]*,]+ )*\*?(\w+) ?\([^;]*\)[\w ,:<>\[\]]*\{"
)
OUTSIDE = ""  # stands for what belongs to no test
Cases = dict[str, list[str]]


def lines_of(content: bytes) -> list[str]:
    return [line[:_LONGEST_LINE] for line in content.decode("utf-8-sig", errors="replace").splitlines()]


def cases_in(lines: list[str]) -> Cases:
    """Each test's lines, by its name. A name that comes again is numbered."""
    cases: Cases = {OUTSIDE: []}
    seen: Counter[str] = Counter()
    current, depth, annotated = cases[OUTSIDE], 0, False
    attached: list[str] = []
    for whole in _outside_comments(lines):
        if not (line := whole.strip()):
            continue
        indent = len(whole) - len(whole.lstrip())
        annotated = annotated or bool(_ANNOTATION.match(line))
        if match := (annotated and _ANNOTATED.search(line)) or _CASE.match(line):
            name = match[match.lastindex or 0] if match.lastgroup != "quote" else match[4]
            seen[name] += 1
            current = cases[name if seen[name] == 1 else f"{name} ({seen[name]})"] = []
            depth, annotated = indent, False
        elif line.startswith(_ATTACHED) or (attached and _is_open(attached)):
            attached.append(line)
            continue
        elif indent <= depth and not line.startswith((")", "{", "#", "//")):
            current = cases[OUTSIDE]
        current += [*attached, line]
        attached = []
    cases[OUTSIDE] += attached
    return cases


def _outside_comments(lines: list[str]) -> Iterator[str]:
    """A test inside `/* */` is no test."""
    last_end = max((number for number, line in enumerate(lines) if "*/" in line), default=-1)
    inside = False
    for number, line in enumerate(lines):
        inside = inside or (number < last_end and line.lstrip().startswith("/*"))
        if not inside:
            yield line
        inside = inside and "*/" not in line


def _is_open(attached: list[str]) -> bool:
    return len(attached) < 100 and sum(line.count("(") - line.count(")") for line in attached) > 0


def skips_in(lines: list[str]) -> int:
    return sum(bool(_SKIP.search(line)) for line in lines if not line.startswith(("# ", "* ")))


def skips_others(cases: Cases) -> int:
    return sum(bool(_ONLY.match(line)) for lines in cases.values() for line in lines)


def definitions_in(lines: list[str]) -> set[str]:
    matches = filter(None, map(_DEFINITION.search, lines))
    return {match[match.lastindex or 0] for match in matches} - {"if", "for", "while", "switch", "catch", "main"}
