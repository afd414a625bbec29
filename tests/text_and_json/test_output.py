import os
import stat
from contextlib import nullcontext

import pytest

from fourfold import InputError
from fourfold.output import PAGE_FILE, check_outputs, replacing, write_whole

with_links = pytest.mark.skipif(os.name != "posix", reason="Windows lets few users make links, and Wine none")


def write_half(path, fault):
    with replacing(path) as draft:
        draft.write_text("half")
        raise fault


@pytest.mark.parametrize(
    ("fault", "seen"), [(KeyboardInterrupt(), KeyboardInterrupt), (OSError(28, "No space left"), InputError)]
)
def test_a_failed_write_leaves_the_old_file_and_no_draft(tmp_path, fault, seen):
    (path := tmp_path / "report.html").write_text("old")
    with pytest.raises(seen):
        write_half(path, fault)
    assert path.read_text() == "old"
    assert os.listdir(tmp_path) == ["report.html"]


def test_an_open_file_is_replaced_or_on_windows_the_fix_is_named(tmp_path):
    (path := tmp_path / "report.html").write_text("old")
    refused = pytest.raises(InputError, match="Close any program that has it open")
    with path.open(), refused if os.name == "nt" else nullcontext():
        write_whole(path, "new")
    assert path.read_text() == ("old" if os.name == "nt" else "new")
    assert os.listdir(tmp_path) == ["report.html"]


def test_files_differ_on_a_drive_that_does_not_number_them(tmp_path, monkeypatch):
    (tmp_path / "rows.csv").touch()
    (tmp_path / "report.html").touch()
    real = os.stat
    monkeypatch.setattr(os, "stat", lambda *a, **k: os.stat_result((real(*a, **k)[0], 0, *real(*a, **k)[2:])))
    check_outputs([(tmp_path / "report.html", PAGE_FILE)], [tmp_path / "rows.csv"])
    with pytest.raises(InputError, match="also an input"):
        check_outputs([(tmp_path / "report.html", PAGE_FILE)], [tmp_path / "report.html"])


@with_links
def test_a_link_and_the_permissions_survive(tmp_path):
    (real := tmp_path / "real").write_text("old")
    real.chmod(0o640)
    (link := tmp_path / "link").symlink_to(real)
    write_whole(link, "猫")
    assert link.is_symlink()
    assert real.read_bytes() == b"\xe7\x8c\xab"
    assert stat.S_IMODE(real.stat().st_mode) == 0o640


@pytest.mark.skipif(os.name != "posix", reason="needs named pipes")
def test_a_named_pipe_is_written_to_not_replaced(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    reader = os.open(pipe, os.O_RDONLY | os.O_NONBLOCK)
    write_whole(pipe, b"result")
    assert os.read(reader, 100) == b"result"
    os.close(reader)
    assert pipe.is_fifo()


@with_links
def test_a_loop_of_links_is_bad_input(tmp_path):
    (link := tmp_path / "loop").symlink_to(link)
    with pytest.raises(InputError, match="Cannot write"):
        write_whole(link, "text")


@with_links
def test_two_names_of_a_file_that_is_yet_to_be_written_collide(tmp_path):
    (tmp_path / "link").symlink_to(tmp_path / "new")
    check_outputs([(tmp_path / "link", PAGE_FILE), (tmp_path / "other", PAGE_FILE)])
    with pytest.raises(InputError, match="another output"):
        check_outputs([(tmp_path / "link", PAGE_FILE), (tmp_path / "new", PAGE_FILE)])
