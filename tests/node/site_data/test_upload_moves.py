import itertools
import time
from contextlib import suppress
from pathlib import Path

import pytest

from tidegate.node.site_data import upload_moves

OLD = {"2020/a": "old", "2021/b": "old", ".private/c": "old", ".sessions/sess_1": "old", "file": "old"}
NEW = {"2020/a": "new", "2022/d": "new", ".private/e": "new", "file/f": "new"}


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def live():
    files = (path for path in Path().rglob("*") if path.is_file() and upload_moves.WORK not in path.parts)
    return {str(path): path.read_text() for path in files}


def killed_after(renames, action):
    """Returns whether it ended first."""
    counter = itertools.count()

    def mortal(rename):
        def until_killed(path, target):
            if next(counter) == renames:
                raise KeyboardInterrupt
            return rename(path, target)

        return until_killed

    with pytest.MonkeyPatch.context() as patch, suppress(KeyboardInterrupt):
        for name in ("rename", "replace"):
            patch.setattr(Path, name, mortal(getattr(Path, name)))
        action()
        return True
    return False


@pytest.fixture(autouse=True)
def old_uploads(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write(Path(), OLD)


def test_a_switch_killed_anywhere_is_undone_even_if_the_undoing_is_killed_too():
    for in_switch, in_undo in itertools.product(range(10), range(10)):
        upload_moves.prepare()
        write(upload_moves.NEW, NEW)
        if killed_after(in_switch, upload_moves.switch):
            assert live() == NEW | {".sessions/sess_1": "old"}
        else:
            assert in_switch < 9
        killed_after(in_undo, upload_moves.undo)
        upload_moves.undo()
        assert live() == OLD


def test_private_files_stay_unless_others_arrive():
    upload_moves.prepare()
    upload_moves.switch()
    assert set(live()) == {".private/c", ".sessions/sess_1"}


@pytest.mark.parametrize("arriving", [{}, {".storage/app/b": "new"}])
def test_laravels_storage_stays_unless_another_arrives_and_its_links_still_lead_somewhere(arriving):
    write(Path(".storage"), {"app/public/a": "old", "cache/c": "old"})
    upload_moves.prepare()
    write(upload_moves.NEW, arriving)
    upload_moves.switch()
    assert (".storage/app/public/a" in live()) == (not arriving)
    assert Path(".storage/app/public").is_dir()
    assert Path(".storage/cache").is_dir()


def test_laravels_sessions_end_with_phps():
    write(Path(".sessions"), {"Qk3xT9": "old"})
    upload_moves.end_sessions()
    assert not list(Path(".sessions").iterdir())


@pytest.mark.parametrize("is_undone", [False, True])
def test_what_a_node_writes_into_a_tree_that_has_gone_aside_reaches_the_site(is_undone):
    upload_moves.prepare()
    write(upload_moves.NEW, NEW)
    time.sleep(0.02)  # Files' times move in ticks.
    upload_moves.switch()
    if is_undone:
        upload_moves.undo()
    upload_moves.clear()
    (retired,) = upload_moves.RETIRED.iterdir()
    before, late = live(), {"2020/late": "late", "closed/inner/late": "late"}
    write(retired, late)
    (retired / "closed").chmod(0o700)
    assert len(upload_moves.carry_late_writes(60, 3600)) == 1 and live() == before
    assert len(upload_moves.carry_late_writes(0, 3600)) == 1 and live() == before | late
    assert Path("closed").stat().st_mode & 0o777 == 0o700
    write(retired, {"2020/later": "late"})
    assert upload_moves.carry_late_writes(0, 0) == []
    assert live() == before | late | {"2020/later": "late"} and not any(upload_moves.RETIRED.iterdir())


def test_the_folders_of_aws_backup_stay_where_they_are():
    write(Path(), {"aws-backup-restore_2027-01-01T00-00-00/a": "root's"})
    upload_moves.prepare()
    upload_moves.switch()
    assert "aws-backup-restore_2027-01-01T00-00-00/a" in live()


def test_a_late_write_replaces_nothing_and_never_leaves_a_guarded_folder_for_an_open_one():
    write(Path(), {"2021/.htaccess": "Deny from all"})
    upload_moves.prepare()
    write(upload_moves.NEW, NEW | {"2021/open": "new"})
    time.sleep(0.02)
    upload_moves.switch()
    upload_moves.clear()
    (retired,) = upload_moves.RETIRED.iterdir()
    before, late = live(), {"2020/a": "late", "2021/invoice": "late", "file": "late"}
    write(retired, late)
    upload_moves.carry_late_writes(0, 0)
    assert live() == before | {f".private/late-uploads/{retired.name}/{name}": "late" for name in late}
