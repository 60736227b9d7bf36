import hashlib
import json
import os
import random
import time
from concurrent.futures import ThreadPoolExecutor
from unittest.mock import Mock

import pytest
import urllib3
from botocore.exceptions import ClientError

from factory.errors import AccessError, BusyError, InputError
from factory.storage import locate, s3, s3_client
from tests.store import wait_for


@pytest.fixture(params=["local", "s3"])
def folder(request, tmp_path):
    return locate(tmp_path if request.param == "local" else request.getfixturevalue("bucket"))


def test_a_failed_write_leaves_the_old_content_and_nothing_else(folder):
    file = folder / "a/file"
    file.write(b"old")
    with pytest.raises(ZeroDivisionError), file.writer() as stream:
        stream.write(b"half")
        raise ZeroDivisionError
    assert (file.read(), file.parent.children()) == (b"old", ["file"])


def test_files_and_folders_behave_alike_in_every_store(folder, tmp_path_factory):
    names = ["a/b/c.txt", "a/d", "a.work/e", "사진 é+%20&#?.png"]
    for name in names:
        (folder / name).write(name.encode())
    assert sorted(entry.path for entry in folder.walk()) == sorted(names)
    assert folder.children() == ["a", "a.work", names[3]]
    assert [entry.path for entry in (folder / "a").walk(nested=False)] == ["d"]
    kinds = [((folder / name).is_file(), (folder / name).is_dir()) for name in ("a", "a/d", "a/b/c")]
    assert kinds == [(False, True), (True, False), (False, False)]
    with (folder / names[0]).open() as stream:
        assert (stream.seek(-5, 2), stream.read(1), stream.read(), stream.read()) == (4, b"c", b".txt", b"")
    for copy in (folder / "copy", locate(tmp_path_factory.mktemp("other")) / "copy"):
        (folder / names[3]).copy_to(copy)
        assert copy.recorded_sha256() == copy.sha256() == hashlib.sha256(names[3].encode()).hexdigest()
    for gone in ("a", "copy", "never"):
        (folder / gone).delete()
    assert sorted(entry.path for entry in folder.walk()) == names[2:] and not (folder / "a").exists()
    for action in ("read", "open"):
        with pytest.raises(FileNotFoundError):
            getattr(folder / "a/d", action)()


def test_one_of_many_conditional_writes_wins(folder):
    file = folder / "pointer"
    for expected in (None, *[b"start"] * 2):
        with ThreadPoolExecutor(4) as pool:
            won = list(pool.map(file.swap, [b"0", b"1", b"2", b"3"], [expected] * 4))
        assert won.count(True) == 1
        assert file.read() == str(won.index(True)).encode()
        file.write(b"start")


def test_a_claim_excludes_others_until_it_ends(folder):
    with folder.claim(), pytest.raises(BusyError), folder.claim():
        pass
    with folder.claim() as claim:
        claim.confirm()


def test_walk_follows_links_but_not_loops(tmp_path):
    (tmp_path / "real").mkdir()
    (tmp_path / "real/a").write_text("abc")
    (tmp_path / "real/loop").symlink_to(tmp_path)
    (tmp_path / "link").symlink_to(tmp_path / "real")
    (tmp_path / "lost+found").symlink_to(tmp_path / "real")
    assert locate(tmp_path).children() == ["link", "real"]
    assert sorted(entry[:2] for entry in locate(tmp_path).walk()) == [("link/a", 3), ("real/a", 3)]


def test_a_live_claim_is_renewed_and_a_dead_one_lapses(bucket):
    folder = locate(bucket)
    with folder.claim(2):
        time.sleep(4.2)
        with pytest.raises(BusyError), folder.claim():
            pass
        held = json.loads((folder / ".claim").read())
    (folder / ".claim").write(json.dumps(held | {"machine": "one that has vanished"}).encode())
    refusals = []

    def is_taken():
        try:
            with folder.claim():
                return True
        except BusyError as error:
            refusals.append(error)

    wait_for(is_taken, 30)
    assert refusals


def test_a_store_that_ignores_conditions_is_refused(store, bucket):
    store.fault = lambda method, path: "unconditional" if method == "PUT" else None
    with pytest.raises(AccessError, match="ignores conditional writes"), locate(bucket).claim():
        pass


def test_deleting_a_folder_follows_no_link(tmp_path):
    for name in ("kept/a", *(f"doomed/inner/{number}" for number in range(40))):
        (locate(tmp_path) / name).write(b"x")
    for link, target in (("doomed/folder", "kept"), ("doomed/file", "kept/a"), ("link", "kept")):
        (tmp_path / link).symlink_to(tmp_path / target)
    (locate(tmp_path) / "doomed").delete()
    with pytest.raises(OSError):
        (locate(tmp_path) / "link").delete()
    assert not (tmp_path / "doomed").exists() and (tmp_path / "kept/a").is_file()


def test_listings_and_deletions_pass_a_thousand_keys(store, bucket):
    folder, names = locate(bucket), [f"{number:04d}" for number in range(1010)]
    prefix = bucket.split("/", 3)[3]
    folder.for_each(lambda name: store.client.put_object(Bucket=store.bucket, Key=f"{prefix}/{name}"), names)
    assert folder.children() == sorted(entry.path for entry in folder.walk()) == names
    folder.delete()
    assert not folder.exists()


def test_large_files_go_up_in_parts_through_errors_and_broken_connections(store, bucket):
    faults, data = iter([None, 503, "drop", "lose", 500]), random.Random(0).randbytes(s3.PART_BYTES + 1000)
    store.fault = lambda method, path: next(faults, None)
    (file := locate(bucket) / "large").write(data)
    assert store.read(file) == data
    assert any("partNumber=2" in path for _, path in store.requests)
    faults = iter(["cut", "cut", 503, 503, 503, "drop"])
    assert file.read() == data


def test_a_conditional_write_whose_answer_is_lost_still_counts(store, bucket):
    file = locate(bucket) / "pointer"
    for data, expected in ((b"first", None), (b"second", b"first")):
        faults = iter(["lose"])
        store.fault = lambda method, path, faults=faults: next(faults, None) if method == "PUT" else None
        assert file.swap(data, expected) and file.read() == data


def test_a_failing_store_is_never_taken_for_a_missing_file(store, bucket, monkeypatch):
    with pytest.raises(AccessError, match="no such bucket"):
        locate("s3://no-such-bucket/data").exists()
    monkeypatch.setattr(s3_client, "PATIENCE_SECONDS", 0.1)
    for status, kind in ((403, AccessError), (503, OSError)):
        store.fault = lambda method, path, status=status: status
        with pytest.raises(kind, match=bucket) as raised:
            (locate(bucket) / "file").is_file()
        assert not isinstance(raised.value, FileNotFoundError)


@pytest.mark.parametrize(
    "path",
    ["s3://key:hunter2@bucket/x", "https://host/x?X-Amz-Signature=hunter2", "s3://b/x?secret_key=hunter2"],
)
def test_a_path_with_a_password_is_refused_without_repeating_it(path):
    with pytest.raises(InputError) as raised:
        locate(path)
    assert "hunter2" not in str(raised.value)


@pytest.fixture
def client(monkeypatch):
    """For answers that S3 documents, but that the test server never gives."""
    monkeypatch.setattr(s3_client, "_client", lambda process: client)
    client = Mock()
    client.head_object.side_effect = answered(404, "404")
    return client


def answered(status, code):
    return ClientError({"Error": {"Code": code}, "ResponseMetadata": {"HTTPStatusCode": status}}, "")


def test_an_empty_page_does_not_end_a_listing_and_a_key_that_stays_ends_a_deletion(client):
    pages = [
        {"IsTruncated": True, "NextContinuationToken": "on"},
        {"IsTruncated": False, "Contents": [{"Key": "a/b"}]},
    ]
    client.list_objects_v2.side_effect = lambda **asked: pages["ContinuationToken" in asked]
    client.delete_objects.return_value = {"Errors": [{"Key": "a/b", "Code": "InternalError"}]}
    client.delete_object.side_effect = [answered(500, "InternalError"), answered(403, "AccessDenied")]
    assert locate("s3://bucket/a").is_dir()
    with pytest.raises(AccessError, match="bucket/a/b"):
        locate("s3://bucket/a").delete()


def test_a_long_download_that_breaks_within_tls_is_tried_again(client, monkeypatch):
    monkeypatch.setattr(s3_client, "PATIENCE_SECONDS", 0)
    client.get_object.return_value = {"Body": (body := Mock())}
    body.read.side_effect = [urllib3.exceptions.SSLError(), b"whole", *[urllib3.exceptions.SSLError()] * 3]
    assert locate("s3://bucket/a").read() == b"whole"
    with pytest.raises(OSError, match="kept failing"):
        locate("s3://bucket/a").read()


def test_reading_ahead_is_optional(tmp_path, monkeypatch):
    monkeypatch.delattr(os, "posix_fadvise", raising=False)
    (file := locate(tmp_path / "a")).write_in_place(b"longer")
    file.write_in_place(b"short")
    file.expect()
    assert file.read() == b"short"
