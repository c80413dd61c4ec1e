"""A backup is restored whole, or the lab stays as it is."""

import io
import lzma
import random
import shutil
import tarfile
from pathlib import Path

import pytest

from tests import samples
from tests.labs import attempt

RELEASED = Path(__file__).parents[2] / "releases" / "b985c8b" / "lab.tar.xz"


def fill(lab, name, seed=0):
    lab.upload(samples.with_splits(samples.rows(40, seed=seed)), name)
    lab.run(samples.spec(name, samples.TFIDF, controls=False, **samples.SPLITS))


def back_up(lab):
    lab.command("db", "backup", path := lab.home / "lab.tar")
    return path


def contents(lab):
    files = {name: (lab.home / "storage" / name).read_bytes() for name in lab.stored_files()}
    return files, [
        lab.sql(f"select v.* from lab.{view} v order by v") for view in ("examples", "scores", "predictions")
    ]


def with_flipped_bit(data, place, bit=0):
    return data[:place] + bytes([data[place] ^ 1 << bit]) + data[place + 1 :]


def test_no_flipped_bit_or_cut_end_changes_the_lab_unless_all_is_intact(stepped):
    fill(stepped, "saved")
    whole, saved = back_up(stepped).read_bytes(), contents(stepped)
    stepped.api("DELETE", "/datasets/saved?cascade=true")
    fill(stepped, "present", seed=1)
    shutil.copy(back_up(stepped), stepped.home / "present.tar")
    present, chance = contents(stepped), random.Random(0)
    with tarfile.open(fileobj=io.BytesIO(whole)) as tar:
        headers = [member.offset for member in tar]
    places = [chance.randrange(len(whole)) for _ in range(200)] + [at + past for at in headers for past in (0, 130)]
    refusals = 0
    for place in places:
        for damaged in (with_flipped_bit(whole, place, chance.randrange(8)), whole[:place]):
            (stepped.home / "damaged.tar").write_bytes(damaged)
            done = stepped.worker.submit(attempt, "db", "restore", stepped.home / "damaged.tar", "--replace").result()
            assert contents(stepped) == (present if done.status else saved), place
            if done.status:
                assert "Nothing was changed" in done.errors
                refusals += 1
            else:  # only the padding was hit
                stepped.restore(stepped.home / "present.tar")
    assert refusals > 350


def weights(tar):
    return next(member for member in tar if member.name.endswith("model.safetensors"))


def damaged_header(data, tar):
    return with_flipped_bit(data, weights(tar).offset + 10)


def cut_at_a_header(data, tar):
    return data[: weights(tar).offset]


def zeros_in_the_weights(data, tar):
    member = weights(tar)
    start = member.offset_data + member.size // 2
    return data[:start] + bytes(4096) + data[start + 4096 :]


def without_a_model(data, tar):
    lost = next(member for member in tar if member.name.endswith("model.skops"))
    return data[: lost.offset] + data[lost.offset_data + -(-lost.size // tarfile.BLOCKSIZE) * tarfile.BLOCKSIZE :]


def released_backup(lab, damage):
    data = lzma.decompress(RELEASED.read_bytes())
    with tarfile.open(fileobj=io.BytesIO(data)) as tar:
        (path := lab.home / "damaged.tar").write_bytes(damage(data, tar))
    return path


@pytest.mark.parametrize("damage", [damaged_header, cut_at_a_header, zeros_in_the_weights, without_a_model])
def test_a_backup_without_checksums_is_checked_against_its_database(stepped, damage):
    fill(stepped, "present")
    present = contents(stepped)
    assert "Nothing was changed" in stepped.restore(released_backup(stepped, damage), status=1)
    assert contents(stepped) == present


def test_the_only_copy_can_be_restored_though_it_lacks_a_model(stepped):
    path = released_backup(stepped, without_a_model)
    assert "--accept-damage" in stepped.restore(path, status=1)
    stepped.restore(path, "--accept-damage")
    assert stepped.sql("select from lab.scores limit 1")


def test_a_queued_import_runs_after_a_restore(stepped):
    job = stepped.api("POST", "/datasets", data={"name": "queued"}, files={"file": ("r.csv", b"text\nWhy not?\n")})
    path = back_up(stepped)
    stepped.work()
    stepped.restore(path)
    assert stepped.sql("select from lab.examples") == []
    assert stepped.finish_job(job)["state"] == "done"
    assert stepped.sql("select dataset, text from lab.examples") == [("queued", "Why not?")]


def test_a_backup_says_which_model_the_lab_has_lost(stepped):
    fill(stepped, "jokes")
    (model,) = stepped.stored_files()
    (stepped.home / "storage" / model).unlink()
    done = stepped.worker.submit(attempt, "db", "backup", stepped.home / "lab.tar").result()
    assert done.status == 0
    assert f"has lost '{Path(model).parent}'" in done.errors


def test_files_in_the_storage_of_an_empty_database_are_not_replaced_unasked(stepped):
    (folder := stepped.home / "storage/experiments/1/1-1").mkdir(parents=True)
    (folder / "model.skops").write_text("another lab's")
    assert "not empty" in stepped.command("db", "restore", stepped.home / "empty.tar", status=1)
    assert (folder / "model.skops").exists()
