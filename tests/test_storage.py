from concurrent.futures import ThreadPoolExecutor

import pytest

from factory.errors import BusyError
from factory.storage import locate


def test_a_failed_write_leaves_the_old_content_and_nothing_else(tmp_path):
    file = locate(tmp_path) / "a/file"
    file.write(b"old")
    with pytest.raises(ZeroDivisionError), file.writer() as stream:
        stream.write(b"half")
        raise ZeroDivisionError
    assert (file.read(), file.parent.children()) == (b"old", ["file"])


def test_one_of_many_conditional_writes_wins(tmp_path):
    file = locate(tmp_path) / "pointer"
    for expected in (None, b"start"):
        with ThreadPoolExecutor(4) as pool:
            won = list(pool.map(file.swap, [b"0", b"1", b"2", b"3"], [expected] * 4))
        assert won.count(True) == 1
        assert file.read() == str(won.index(True)).encode()
        file.write(b"start")


def test_a_claim_excludes_others_until_it_ends(tmp_path):
    with locate(tmp_path).claim(), pytest.raises(BusyError), locate(tmp_path).claim():
        pass
    with locate(tmp_path).claim():
        pass


def test_walk_follows_links_but_not_loops(tmp_path):
    (tmp_path / "real").mkdir()
    (tmp_path / "real/a").write_text("abc")
    (tmp_path / "real/loop").symlink_to(tmp_path)
    (tmp_path / "link").symlink_to(tmp_path / "real")
    assert sorted(entry[:2] for entry in locate(tmp_path).walk()) == [("link/a", 3), ("real/a", 3)]
