import errno
import os
import stat

import pytest

from vivad.system.private import read_private, write_private


def test_a_private_file_is_whole_or_absent(tmp_path, monkeypatch):
    def full(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    kept = tmp_path / "kept.json"
    write_private(kept, {"KEY": "密钥"})
    monkeypatch.setattr(os, "fsync", full)
    for path in (kept, tmp_path / "new.json"):
        with pytest.raises(OSError):
            write_private(path, {"KEY": "other"})
    assert list(tmp_path.iterdir()) == [kept] and stat.S_IMODE(kept.stat().st_mode) == 0o600
    assert read_private(kept, "") == {"KEY": "密钥"}
