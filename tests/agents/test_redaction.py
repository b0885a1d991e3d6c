import json

import pytest

from vivad.model.redaction import redact

BODY = "a1B2c3D4e5" * 4


@pytest.mark.parametrize(
    "start",
    [
        *("sk-ant-api03-", "sk-proj-", "sk-", "sk_live_", "ghp_", "github_pat_", "glpat-", "AIza", "ya29.", "xoxb-"),
        *("npm_", "pypi-AgE", "hf_", "gsk_", "xai-", "eyJhbGciOiJI.eyJzdWIi.", "Authorization: Bearer "),
        *("Authorization: Basic ", "MY_API_KEY=", "https://a.example/?access_token=", "DB_PASSWORD='"),
        "-----BEGIN RSA PRIVATE KEY-----\n",
    ],
)
def test_known_shapes_are_masked_in_text_and_in_json(start):
    text = f"密钥{start}{BODY} and\n{start}{BODY}; end"
    assert "a1B2" not in redact(text)
    assert redact(text).endswith("; end")
    assert "a1B2" not in redact(json.dumps(text, ensure_ascii=False))
    assert json.loads(redact(json.dumps(text))).endswith("; end")


def test_only_the_password_of_a_url_is_masked():
    assert redact("postgres://me:s3cret@db:5432/x") == "postgres://me:[redacted]@db:5432/x"


@pytest.mark.parametrize(
    "text",
    [
        "task-1234567890-abcdefghij and sk-learn-compatible-interface",
        "token=self.next_token; sort_key=lambda; API_KEY=$API_KEY; max_tokens=100000000",
        "commit 3f786850e387550fdab836ed7e6dc881de23001b by a bearer of news",
        "http://localhost:8080/a@b git@github.com:a/b.git",
    ],
)
def test_ordinary_text_is_left_alone(text):
    assert redact(text, ["", "a"]) == text


def test_given_values_are_masked_however_they_are_written():
    secret = 'pä"ss/word'
    assert redact(json.dumps(json.dumps(secret)), [secret]) == '"\\"[redacted]\\""'
    assert redact("?p=p%C3%A4%22ss%2Fword", [secret + "\r\n"]) == "?p=[redacted]"
    assert redact("abcdefgh", ["abcde", "defgh"]) == "[redacted]"
    assert redact("2: second-long-line", ["first-long-line\nsecond-long-line"]) == "2: [redacted]"


@pytest.mark.timeout(120)
@pytest.mark.parametrize("unit", ["eyJ", "sk-", "://a:", "token=", "Bearer ", "-----BEGIN PRIVATE KEY----- a", " "])
def test_hostile_text_takes_no_quadratic_time(unit):
    assert redact("-----BEGIN PRIVATE KEY-----" + unit * (300_000 // len(unit)) + "!.eyJ end").endswith(" end")
