import asyncio

from viva_supervisor.temporary import remove_temporary


def test_a_link_in_place_of_the_temporary_folder_is_not_followed(tmp_path):
    (tmp_path / "owners/empty").mkdir(parents=True)
    (tmp_path / "short").symlink_to("owners")
    (tmp_path / "tmp").symlink_to(tmp_path / "short")
    asyncio.run(remove_temporary(tmp_path))
    assert [path.name for path in tmp_path.iterdir()] == ["owners"]
    assert (tmp_path / "owners/empty").is_dir()
