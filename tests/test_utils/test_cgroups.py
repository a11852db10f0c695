"""The memory limits and CPU quotas of containers."""

import os

import pytest
from helpers.data import make_surface_data

import statlssvm_fast as ls
from statlssvm_fast._utils import blas, cgroups, memory, threads


@pytest.mark.parametrize(
    ("membership", "directory", "files"),
    [
        ("0::/job/step", "job", ("memory.max", "memory.current", "inactive_file")),
        (
            "4:memory:/job",
            "memory",
            ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_inactive_file"),
        ),
    ],
)
def test_memory_limit_caps_available_bytes(monkeypatch, tmp_path, membership, directory, files):
    (tmp_path / "membership").write_text(membership)
    (tmp_path / directory).mkdir()
    (tmp_path / directory / files[0]).write_text(f"{2**29}\n")
    (tmp_path / directory / files[1]).write_text(f"{2**28}\n")
    (tmp_path / directory / "memory.stat").write_text(f"{files[2]} 1000\n")
    monkeypatch.setattr(cgroups, "_ROOT", tmp_path)
    monkeypatch.setattr(cgroups, "_MEMBERSHIP", tmp_path / "membership")
    assert memory.get_available_bytes() == 2**28 + 1000
    with pytest.raises(ls.TooLargeError, match=r"0\.3 GiB is available"):
        ls.fit(*make_surface_data(9000, 5), solver="dense")


@pytest.fixture
def write_cgroup(monkeypatch, tmp_path):
    monkeypatch.setattr(cgroups, "_ROOT", tmp_path)
    monkeypatch.setattr(cgroups, "_MEMBERSHIP", tmp_path / "membership")

    def write(membership, files):
        for name, text in {"membership": membership, **files}.items():
            (tmp_path / name).parent.mkdir(exist_ok=True)
            (tmp_path / name).write_text(text)
        cgroups.read_cpu_quotas.cache_clear()

    yield write
    cgroups.read_cpu_quotas.cache_clear()


def test_clean_page_cache_counts_as_free(write_cgroup):
    counters = "active_file 500\ninactive_file 300\nfile_dirty 100\n"
    write_cgroup("0::/", {"memory.max": "1000", "memory.current": "990", "memory.stat": counters})
    assert memory.get_available_bytes() == 710


@pytest.mark.parametrize(
    ("membership", "files", "expected"),
    [
        ("0::/job", {"job/cpu.max": "max 100000", "cpu.max": "150000 100000"}, 2),
        ("0::/job", {"job/cpu.max": "max 100000"}, 64),
        ("3:cpu:/", {"cpu/cpu.cfs_quota_us": "300000\n", "cpu/cpu.cfs_period_us": "100000\n"}, 3),
        ("3:cpu:/", {"cpu/cpu.cfs_quota_us": "-1\n", "cpu/cpu.cfs_period_us": "100000\n"}, 64),
    ],
)
def test_cpu_quota_caps_the_thread_count(write_cgroup, monkeypatch, membership, files, expected):
    write_cgroup(membership, files)
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(64), raising=False)
    monkeypatch.setattr(blas, "get_host_limits", list)
    assert threads.get_thread_budget() == expected
