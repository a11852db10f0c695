"""Model files: those of every released format, and truncated, foreign or corrupted ones."""

import io
import json
import pickle
import zipfile
from pathlib import Path

import numpy as np
import pytest
from helpers.data import make_surface_data

import statlssvm_fast as ls

MODELS_DIRECTORY = Path(__file__).with_name("models")

KINDS = [
    "banded", "correlated", "dense", "additive", "capped", "iterative", "neighbours",
    "chunked_curve", "chunked_additive",
]  # fmt: skip


def collect_results(fit):
    Z = make_surface_data(5, len(fit.bandwidth), 1)[0]
    return [*fit.predict(Z), fit.gamma, fit.dof, fit.sigma, fit.score]


@pytest.mark.parametrize("kind", KINDS)
def test_format_1_files_load_unchanged(kind):
    """These files and their results must never be regenerated."""
    fit = ls.load(MODELS_DIRECTORY / f"1_{kind}.npz")
    expected = json.loads((MODELS_DIRECTORY / "1_results.json").read_text())[kind]
    assert collect_results(fit) == pytest.approx(expected, rel=1e-5, abs=1e-6)


@pytest.mark.parametrize("kind", ["warped", "trend", "correlated", "additive", "robust", "chunked"])
def test_format_2_files_load_unchanged(kind):
    """These files and their results must never be regenerated."""
    fit = ls.load(MODELS_DIRECTORY / f"2_{kind}.npz")
    expected = json.loads((MODELS_DIRECTORY / "2_results.json").read_text())[kind]
    assert collect_results(fit) == pytest.approx(expected, rel=1e-5, abs=1e-6)


@pytest.fixture
def model_path(tmp_path):
    ls.fit(*make_surface_data(30)).save(tmp_path / "model.npz")
    return tmp_path / "model.npz"


def rewrite_file(path, header=(), **changes):
    with np.load(path) as file:
        arrays = dict(file)
    text = json.dumps(json.loads(arrays["header"].tobytes()) | dict(header))
    arrays |= {"header": np.frombuffer(text.encode(), np.uint8)} | changes
    np.savez(path, **{name: array for name, array in arrays.items() if array is not None})


def append_oversized_header(path):
    header = io.BytesIO()
    np.lib.format.write_array_header_1_0(
        header, {"descr": "<f8", "fortran_order": False, "shape": (10**12,)}
    )
    with zipfile.ZipFile(path, "a") as archive:
        archive.writestr("more.npy", header.getvalue())


@pytest.mark.parametrize(
    ("corrupt", "message"),
    [
        (lambda path: path.write_bytes(path.read_bytes()[:-200]), "truncated"),
        (lambda path: path.write_bytes(b""), "not a model"),
        (lambda path: path.write_bytes(pickle.dumps([1])), "not a model"),
        (lambda path: np.savez(path, a=[1]), "not a statlssvm_fast model"),
        (lambda path: rewrite_file(path, {"version": 99}), "version 99.*upgrade"),
        (lambda path: rewrite_file(path, y=None), "lacks the entry 'y'"),
        (lambda path: rewrite_file(path, alpha=np.zeros(3)), "does not match"),
        (lambda path: rewrite_file(path, alpha=np.full(30, np.nan)), "not finite"),
        (lambda path: rewrite_file(path, bandwidth=None), "incomplete"),
        (lambda path: rewrite_file(path, y=np.array([print] * 30)), "wrong size"),
        (append_oversized_header, "wrong size"),
    ],
)
def test_invalid_file_errors_name_the_path_and_cause(model_path, corrupt, message):
    corrupt(model_path)
    with pytest.raises(ValueError, match=rf"model\.npz.*{message}"):
        ls.load(model_path)


def test_flipped_byte_is_rejected_or_has_no_effect(model_path):
    original, expected, rejected_count = model_path.read_bytes(), ls.load(model_path).fitted, 0
    for position in range(0, len(original), 7):
        model_path.write_bytes(
            original[:position] + bytes([original[position] ^ 0x55]) + original[position + 1 :]
        )
        try:
            loaded = ls.load(model_path)
        except ValueError:
            rejected_count += 1
        else:
            assert np.array_equal(loaded.fitted, expected)
    assert rejected_count > len(original) / 14


def corrupt_array(array, rng):
    flat = array.astype(float).ravel()
    if flat.size:
        flat[rng.integers(flat.size)] = rng.choice([0, -1, 1e-300, 1e9, 1e299, np.nan, np.inf])
    choices = [
        flat.reshape(array.shape), flat.reshape(array.shape), array * 1e-200, array * 1e200, -array,
        array[:-1], array[..., :-1], array.T, array[None], array[::-1], array.astype("f4"),
        array.astype("U3"), None,
    ]  # fmt: skip
    return choices[rng.integers(len(choices))]


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("kind", KINDS)
def test_corrupted_file_is_rejected_or_usable(kind, tmp_path):
    rng, path, rejected_count = np.random.default_rng(0), tmp_path / "model.npz", 0
    original = (MODELS_DIRECTORY / f"1_{kind}.npz").read_bytes()
    with np.load(io.BytesIO(original)) as file:
        arrays = dict(file)
    header = json.loads(arrays.pop("header").tobytes())
    invalid_values = [
        None,
        -1,
        0,
        3,
        1e-140,
        1e140,
        10**30,
        "",
        "dense",
        "banded",
        "lowrank",
        "iterative",
    ]
    invalid_values += ["linear", "additive", "block", "__import__('os')", [], [[]], {}, True]
    for _ in range(150):
        path.write_bytes(original)
        value, part = invalid_values[rng.integers(len(invalid_values))], rng.integers(4)
        if part == 0:
            rewrite_file(path, {rng.choice(list(header)): value})
        elif part == 1:
            name = rng.choice([*header["params"], "rank", "lag", "folds", "threads"])
            rewrite_file(path, {"params": header["params"] | {name: value}})
        else:
            name = str(rng.choice(list(arrays)))
            rewrite_file(path, **{name: corrupt_array(arrays[name], rng)})
        try:
            fit = ls.load(path)
        except ValueError as error:
            rejected_count += str(path) in str(error)
        else:
            assert np.isfinite(fit.predict(make_surface_data(5, len(fit.bandwidth))[0])).all()
    assert rejected_count > 50
