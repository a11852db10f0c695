"""Atomic writes, permissions and special targets."""

import os
import re
import stat

import numpy as np
import pytest
from helpers.data import make_curve_data, make_surface_data

import statlssvm_fast as ls


def test_a_failed_save_leaves_the_old_file(tmp_path, monkeypatch):
    def write_partially(file, **arrays):
        file.write(b"PK")
        raise OSError("disk full")

    (tmp_path / "model").write_bytes(b"old")
    monkeypatch.setattr(np, "savez", write_partially)
    with pytest.raises(OSError, match="disk full"):
        ls.fit(*make_curve_data()).save(tmp_path / "model")
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"old"]


@pytest.fixture
def model_path(tmp_path):
    ls.fit(*make_surface_data(30)).save(tmp_path / "model.npz")
    return tmp_path / "model.npz"


@pytest.mark.parametrize("mode", [0o600, 0o640])
def test_temporary_file_is_never_more_readable_than_the_target(model_path, mode, monkeypatch):
    modes, savez = [], np.savez

    def record_mode(file, **arrays):
        modes.append(stat.S_IMODE(os.fstat(file.fileno()).st_mode))
        savez(file, **arrays)

    model_path.chmod(mode)
    monkeypatch.setattr(np, "savez", record_mode)
    ls.fit(*make_curve_data()).save(model_path)
    assert modes == [0o600]
    assert stat.S_IMODE(model_path.stat().st_mode) == mode


def test_special_targets_are_rejected_under_their_own_path(tmp_path):
    fit = ls.fit(*make_curve_data())
    os.mkfifo(tmp_path / "pipe")
    for path in (tmp_path / "pipe", tmp_path, tmp_path / "absent" / "model"):
        with pytest.raises(OSError, match=re.escape(repr(str(path)))):
            fit.save(path)
    assert [path.is_fifo() for path in tmp_path.iterdir()] == [True]


def test_permission_error_names_the_target(run_python):
    code = """
        import os, tempfile, statlssvm_fast as ls
        fit = ls.fit([1, 2, 3], [1, 3, 2])
        with tempfile.TemporaryDirectory() as directory:
            fit.save(f"{directory}/imports")
            os.chmod(directory, 0o555)
            user = os.geteuid()
            os.seteuid(user or 65534)  # root ignores permissions
            try:
                fit.save(f"{directory}/model")
            except PermissionError as error:
                print(os.path.basename(error.filename))
            os.seteuid(user)
    """
    assert run_python(code) == "model"
