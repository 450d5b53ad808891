import os
import shutil
import sqlite3
import tempfile
from pathlib import Path, PurePosixPath, PureWindowsPath
from unittest import mock

import pytest

from deciban import InputError
from deciban.storage import locks, wal
from deciban.storage.sqlite_files import connect_file, make_file_uri
from tests import other_user
from tests.lab import Lab
from tests.other_user import query_rows, record_run, start_user_process

OWNER_UID, READER_UID = 61001, 61002


@pytest.fixture(scope="module")
def template(tmp_path_factory):
    lab = Lab(tmp_path_factory.mktemp("template"))
    lab.run()
    query_rows(lab.db)
    return lab.db


@pytest.fixture
def owner(template):
    with start_user_process(OWNER_UID) as call:
        yield call


@pytest.fixture
def reader(template):
    with start_user_process(READER_UID) as call:
        yield call


@pytest.fixture
def db(template, owner):
    """Other users cannot enter pytest's own temporary directory."""
    with tempfile.TemporaryDirectory() as root:
        Path(root).chmod(0o755)
        directory = Path(root, "project")
        directory.mkdir(0o755)
        path = Path(shutil.copy(template, directory))
        for owned in (directory, path):
            os.chown(owned, OWNER_UID, OWNER_UID)
        yield path


def list_files(db):
    return {path.name: (path.stat().st_uid, path.stat().st_mode) for path in db.parent.iterdir()}


@pytest.mark.parametrize("directory_mode", [0o755, 0o777])
@pytest.mark.parametrize("file_mode", [0o644, 0o444])
def test_query_by_owner_changes_nothing(db, owner, directory_mode, file_mode):
    db.parent.chmod(directory_mode)
    owner(record_run, db)
    db.chmod(file_mode)
    before = list_files(db), db.read_bytes()
    assert owner(query_rows, db) == [(2,)]
    assert (list_files(db), db.read_bytes()) == before
    db.chmod(0o644)
    owner(record_run, db)


def test_run_on_read_only_database_is_refused_and_leaves_no_files(db, owner):
    db.chmod(0o444)
    with pytest.raises(InputError, match="it is read-only"):
        owner(record_run, db)
    assert list(list_files(db)) == [db.name]


@pytest.mark.parametrize("directory_mode", [0o755, 0o777, 0o1777])
def test_long_query_by_other_user_sees_one_state_and_blocks_no_run(
    db, owner, reader, directory_mode
):
    db.parent.chmod(directory_mode)
    for run_count in (1, 2):  # The first query finds no log files.
        reader(other_user.begin_long_query, db)
        owner(record_run, db)
        assert reader(other_user.finish_long_query) == {(run_count,)}
    assert reader(query_rows, db) == [(3,)]
    assert {uid for uid, _ in list_files(db).values()} == {OWNER_UID}


def test_long_query_by_owner_sees_one_state_and_blocks_no_run(db, owner):
    with start_user_process(OWNER_UID) as second_process:
        second_process(other_user.begin_long_query, db)
        owner(record_run, db)
        assert second_process(other_user.finish_long_query) == {(1,)}
    assert set(list_files(db)) == {db.name, f"{db.name}-lock"}
    assert owner(query_rows, db) == [(2,)]


def test_other_user_tells_running_from_killed(db, owner, reader):
    sql = "SELECT status FROM runs WHERE run_id = 2"
    owner(other_user.begin_run, db)
    assert reader(query_rows, db, sql) == [("running",)]
    with pytest.raises(RuntimeError, match="terminated abruptly"):
        owner(os._exit, 1)
    before = {path: path.read_bytes() for path in db.parent.iterdir()}
    assert reader(query_rows, db, sql) == [("interrupted",)]
    assert {path: path.read_bytes() for path in db.parent.iterdir()} == before
    Path(f"{db}-shm").unlink()  # As in a copy of the database and its log.
    assert reader(query_rows, db, sql) == [("interrupted",)]


def test_run_repairs_read_only_logs_of_owner(db, owner):
    db.chmod(0o444)
    owner(other_user.open_plain_reader, db)
    owner(other_user.close_resources)
    db.chmod(0o644)
    assert list_files(db)[f"{db.name}-shm"][1] & 0o777 == 0o444
    assert owner(query_rows, db) == [(1,)]
    owner(record_run, db)
    assert owner(query_rows, db) == [(2,)]


def test_run_replaces_files_of_other_user_once_they_are_closed(db, owner, reader):
    db.parent.chmod(0o777)
    reader(Path(f"{db}-lock").touch)
    reader(other_user.open_plain_reader, db)
    with pytest.raises(other_user.WouldWaitError, match="another user's program"):
        owner(record_run, db)
    reader(other_user.close_resources)
    assert list_files(db)[f"{db.name}-wal"][0] == READER_UID
    owner(record_run, db)
    assert {uid for uid, _ in list_files(db).values()} == {OWNER_UID}


def test_run_keeps_transactions_in_log_of_other_user(db, owner):
    with start_user_process(OWNER_UID) as killed:
        killed(other_user.begin_run, db)
        with pytest.raises(RuntimeError, match="terminated abruptly"):
            killed(os._exit, 1)
    for suffix in wal.LOG_SUFFIXES:
        os.chown(f"{db}{suffix}", READER_UID, READER_UID)
    owner(record_run, db)
    assert owner(query_rows, db) == [(3,)]


def test_open_plain_reader_in_shared_directory_blocks_no_run(db, owner, reader):
    db.parent.chmod(0o1777)
    owner(record_run, db)
    reader(other_user.open_plain_reader, db)
    owner(record_run, db)
    reader(other_user.close_resources)
    assert {uid for uid, _ in list_files(db).values()} == {OWNER_UID}
    assert Path(f"{db}-wal").stat().st_size == 0


def test_irreplaceable_log_is_named_and_remedy_works(db, owner, reader):
    os.chown(db.parent, 0, 0)
    db.parent.chmod(0o1777)
    reader(other_user.open_plain_reader, db)
    reader(other_user.close_resources)
    with pytest.raises(InputError, match=r"deciban\.db-wal.*chmod a\+w"):
        owner(record_run, db)
    for suffix in wal.LOG_SUFFIXES:
        reader(os.chmod, f"{db}{suffix}", 0o666)
    owner(record_run, db)


def test_private_copy_is_retaken_if_database_changes_meanwhile(template, tmp_path, monkeypatch):
    db, copy_file = Path(shutil.copy(template, tmp_path)), shutil.copyfile
    db.chmod(0o444)

    def copy_then_write(source, target):
        monkeypatch.undo()
        copy_file(source, target)
        db.chmod(0o644)
        record_run(db)
        db.chmod(0o444)

    monkeypatch.setattr(shutil, "copyfile", copy_then_write)
    connection = wal.connect_reader(db)
    assert connection.execute("SELECT COUNT(*) FROM runs").fetchall() == [(2,)]
    connection.close()


@pytest.mark.parametrize(
    ("path", "expected"),
    [
        (r"C:\lab data\a#1.db", "file:///C:/lab%20data/a%231.db"),
        (r"\\server\share\deciban.db", "file:////server/share/deciban.db"),
        (r"\\?\UNC\server\share\a.db", "file:%5C%5C%3F%5CUNC%5Cserver%5Cshare%5Ca.db"),
    ],
)
def test_uri_of_simulated_windows_path_has_empty_authority(path, expected):
    assert make_file_uri(PureWindowsPath(path)) == expected


def test_sqlite_opens_simulated_unc_path(tmp_path):
    """POSIX reads the two leading slashes of a UNC path as one."""
    name = "a ?%41#é.db"
    connect_file(PureWindowsPath(f"/{tmp_path}/{name}"), "mode=rwc").close()
    assert (tmp_path / name).exists()
    with pytest.raises(sqlite3.OperationalError, match="invalid uri authority"):
        sqlite3.connect(f"file:{PurePosixPath(f'/{tmp_path}/a.db')}", uri=True)


@pytest.mark.parametrize(("error", "expected"), [(None, False), (PermissionError, True)])
def test_lock_test_on_simulated_windows_reads_reserved_byte(monkeypatch, error, expected):
    open_file = mock.mock_open()
    open_file.return_value.read.side_effect = error
    with monkeypatch.context() as patch:
        patch.setattr(locks.sys, "platform", "win32")
        patch.setattr(Path, "open", open_file)
        assert locks.is_file_lock_held(Path("deciban.db-lock")) == expected
    open_file.return_value.seek.assert_called_once_with(locks.RESERVED_BYTE_OFFSET)
