"""Settings, price tables, tools and saved results are all read as text in one place."""

import pytest

from sqz_sim.core.datafiles import read_toml


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be"])
def test_a_file_is_read_however_an_editor_or_powershell_saved_it(encoding, tmp_path):
    (tmp_path / "a.toml").write_bytes('name = "café"\r\n'.encode(encoding))
    assert read_toml(tmp_path / "a.toml", dict[str, str]) == {"name": "café"}
