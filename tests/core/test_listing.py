import os
import shutil

import pytest

from vivad.system.listing import files_below, matching

LISTINGS = [lambda folder: matching(folder, "*/*.json"), lambda folder: files_below(folder, ".json")]


@pytest.mark.parametrize("listing", LISTINGS)
def test_a_folder_that_goes_while_it_is_listed_is_left_out(tmp_path, monkeypatch, listing):
    folder, scan = tmp_path / "[项目]", os.scandir
    for name in ("goes", ".stays"):
        (folder / name).mkdir(parents=True)
        (folder / name / "values.json").touch()

    def scan_too_late(path):
        if path == str(folder / "goes"):
            shutil.rmtree(path)
        return scan(path)

    monkeypatch.setattr(os, "scandir", scan_too_late)
    assert list(listing(folder)) == [folder / ".stays/values.json"]


def test_files_below_follows_no_link_to_a_folder(tmp_path):
    (tmp_path / "a/b").mkdir(parents=True)
    (tmp_path / "a/b/one.jsonl").touch()
    (tmp_path / "link").symlink_to("a")
    assert list(files_below(tmp_path, ".jsonl")) == [tmp_path / "a/b/one.jsonl"]
