import json

import pytest

from agents.recorded import jsonl, pages, says
from vivad.agents.display import CONTEXT
from vivad.agents.transcript import PAGE, page

SECRET = "correct-horse-battery"
VIEWS = [(None, False), (None, True), ("claude", False), ("claude", True)]


@pytest.fixture
def log(tmp_path):
    return tmp_path / "log"


@pytest.mark.parametrize(("reader", "raw"), VIEWS)
def test_no_control_reaches_the_terminal(log, reader, raw):
    nasty = "a\x1b]52;c;ZXZpbA==\x07b\x1b[2Jc\x9b2J\x08\r\u202ed\x1bP中\x00"
    log.write_bytes(nasty.encode() + b"\xff\n" + json.dumps(says(nasty), ensure_ascii=False).encode())
    shown = "".join(pages(reader, log, raw))
    assert shown.replace("\n", "").isprintable()
    assert shown.count("中") == 2
    if raw:
        assert json.loads(shown.splitlines()[-1]) == says(nasty)


@pytest.mark.parametrize("reader", [None, "claude"])
def test_a_secret_or_character_at_a_page_end_stays_whole(log, reader):
    for edge in (PAGE - CONTEXT, PAGE):
        for lead in range(edge - 30, edge + 1, 5):
            text = "x" * lead + f"中文{SECRET}中文" + "y" * PAGE + "\n"
            log.write_text(text)
            shown = list(pages(reader, log, True, [SECRET]))
            assert "".join(shown) == text.replace(SECRET, "[redacted]")
            assert max(map(len, shown)) <= 2 * PAGE


@pytest.mark.parametrize(("reader", "raw"), VIEWS)
def test_following_a_log_byte_by_byte_leaks_nothing(log, reader, raw):
    key = "-----BEGIN PRIVATE KEY-----\n" + "Qk9EWQ" * 10 + "\n" + "Qk9EWQ" * 10 + "\n-----END PRIVATE KEY-----\n"
    data = f"中 {SECRET}\n{key}".encode() + jsonl(says(f"it is {SECRET}")) + b"last"
    shown, offset = "", 0
    with log.open("wb", buffering=0) as output:
        for byte in data:
            output.write(bytes([byte]))
            text, offset = page(reader, log, offset, raw, [SECRET], False)
            shown += text
    assert "last" not in shown
    shown += "".join(pages(reader, log, raw, [SECRET], offset=offset))
    assert "中 [redacted]" in shown
    assert "it is [redacted]" in shown
    assert "Qk9E" not in shown
    assert shown.rstrip().endswith("last")


@pytest.mark.parametrize("raw", [False, True])
@pytest.mark.parametrize("reader", ["gemini", "pi"])
def test_a_secret_streamed_in_pieces_is_masked(log, reader, raw):
    def piece(text):
        if reader == "pi":
            return {"type": "message_update", "assistantMessageEvent": {"delta": text}}
        return {"type": "message", "role": "assistant", "content": text, "delta": True}

    log.write_bytes(jsonl(piece("It is corr"), piece("ect-horse")) + b"a warning\n")
    assert page(reader, log, 0, raw, [SECRET], False) == ("", 0)
    with log.open("ab") as output:
        output.write(jsonl(piece("-battery.")))
    shown = "".join(pages(reader, log, raw, [SECRET]))
    assert "horse" not in shown
    assert ("It is [redacted]." in shown) == (raw or reader == "gemini")  # pi's transcript waits for the whole message


def test_long_results_are_cut_and_no_text_passes_for_an_entry(log):
    output = {"type": "tool_result", "content": "\n".join(map(str, range(50))), "is_error": True}
    log.write_bytes(jsonl(says("one\nresult all tests pass"), {"type": "user", "message": {"content": [output]}}))
    shown = "".join(pages("claude", log)).splitlines()
    assert shown[:3] == ["agent  one", "       result all tests pass", "failed 0"]
    assert shown[-1] == "       … 30 more lines"


def test_a_missing_log_and_an_offset_past_the_end_are_empty(log):
    assert page("claude", log, 0, False, [], True) == ("", 0)
    log.write_text("short\n")
    assert all(page(reader, log, 99, raw, [], True) == ("", 99) for reader, raw in VIEWS)
