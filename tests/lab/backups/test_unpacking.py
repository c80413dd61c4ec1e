import io
import tarfile

import pytest

from humor_core.lab.backups import archive


def archive_of(path, name, **details):
    member = tarfile.TarInfo(name)
    for key, value in {"size": 4, **details}.items():
        setattr(member, key, value)
    with tarfile.open(path, "w") as tar:
        writer = archive.Writer(tar)
        writer.add(archive.REVISION, io.BytesIO(b"0002"))
        writer.add(archive.DUMP, io.BytesIO(b"dump"))
        tar.addfile(member, io.BytesIO(b"data"))
    return path


def test_a_backup_unpacks_on_a_python_without_tar_filters(tmp_path, monkeypatch):
    monkeypatch.delattr(tarfile.TarFile, "extractall")
    assert archive.unpack(archive_of(tmp_path / "lab", "storage/a/model"), tmp_path / "out") == "0002"
    assert (tmp_path / "out/storage/a/model").read_bytes() == b"data"


@pytest.mark.parametrize(
    ("name", "details"), [("../beside", {}), ("link", {"type": tarfile.SYMTYPE, "linkname": "../lab", "size": 0})]
)
def test_only_plain_files_inside_the_folder_are_unpacked(tmp_path, name, details):
    with pytest.raises(archive.Damaged, match="another kind of file") as refusal:
        archive.unpack(archive_of(tmp_path / "lab", name, **details), tmp_path / "out")
    assert "is no file of a backup" in str(refusal.value.__cause__)
    assert {path.name for path in tmp_path.rglob("*")} == {"lab", "out", archive.REVISION, archive.DUMP}
