import pytest

from viva_supervisor.claim import CLAIM, read_claim


@pytest.mark.parametrize(
    ("sandbox", "copier_code", "lost"),
    [
        ("bubblewrap", 0, False),
        ("bubblewrap", 1, True),
        ("bubblewrap", 137, True),
        ("none", 137, False),
        ("none", 2, True),
    ],
)
def test_any_failure_of_the_copier_means_lost_output(tmp_path, sandbox, copier_code, lost):
    (tmp_path / CLAIM).write_text(f"claim 7 boot {sandbox}\nstarted 8\nexit 0 {copier_code}\n")
    ending = read_claim(tmp_path).ending
    assert (ending.exit_code, ending.overflowed) == (0, lost)
