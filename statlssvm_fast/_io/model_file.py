"""The model file: an uncompressed ``.npz`` of plain arrays, one of which is a JSON header.

It holds the data, the parameters and the solution, but no solver state, so solvers may change
without a new format. ``docs/file-format.md`` lists the entries.
"""

import json
import math
import os
import zipfile
from typing import Any

import numpy as np

from statlssvm_fast._data.columns import PLAIN, ColumnEncoding
from statlssvm_fast._data.dataset import Dataset
from statlssvm_fast._data.tables import Schema, Table
from statlssvm_fast._fitting.model import FittedModel
from statlssvm_fast._fitting.options import UnavailableLoss, check_options, get_loss_name
from statlssvm_fast._fitting.problem import Problem, make_problem
from statlssvm_fast._io import sufficient_statistics
from statlssvm_fast._io.atomic import write_atomically
from statlssvm_fast._kernels.warp import Warp, check_foci
from statlssvm_fast._solvers import SOLVERS, SolverDispatcher
from statlssvm_fast._tuning.config import make_initial_parameters
from statlssvm_fast._utils.typing import Array

FORMAT = "statlssvm_fast model"
VERSION = 2

Entries = dict[str, np.ndarray]


def make_entries(model: FittedModel, params: dict[str, Any]) -> Entries:
    dataset, options, training = model.dataset, model.options, model.dataset.training
    arrays = {name: value for name, value in params.items() if isinstance(value, np.ndarray)}
    scalars = {name: value for name, value in params.items() if name not in {*arrays, "warp"}}
    header = {
        "format": FORMAT,
        "version": VERSION,
        "params": scalars | ({"loss": "mse"} if callable(options.loss) else {}),
        "names": dataset.schema.names,
        "scales": dataset.schema.encodings,
        "response": dataset.response,
        "intercept": model.predictor.intercept,
        "warp": model.parameters.warp and model.parameters.warp.foci,
        "score": model.saved_score,
        "robust": options.robust,
        "loss_name": get_loss_name(options.loss) if callable(options.loss) else None,
        "converged": model.converged,
        "min_robust_scale": model.min_robust_scale,
        "has_row_results": training.source.has_row_results,
        "breaks_key_ties": training.breaks_key_ties,
    }
    arrays |= {
        "header": np.frombuffer(json.dumps(header).encode(), np.uint8),
        "X": dataset.X,
        "y": dataset.y,
    }
    if options.robust:
        arrays["given_weights"] = model.given.expand_used_rows(model.given.training.row_weights)
    if "weights" not in params and dataset.weights is not None:
        arrays["weights"] = dataset.weights
    if (alpha := model.predictor.get_alpha()) is not None:
        arrays["alpha"] = alpha
    return arrays | sufficient_statistics.make_entries(training.source)


def write_file(path: str | os.PathLike[str], entries: Entries) -> None:
    write_atomically(path, lambda file: np.savez(file, **entries))  # type: ignore[arg-type]


def _read_entries(file: Any) -> Entries:
    """Allocate no more memory than the file's size, and never unpickle."""
    entries, remaining_bytes = {}, os.fstat(file.fileno()).st_size
    with zipfile.ZipFile(file) as archive:
        if "header.npy" not in archive.namelist():
            raise ValueError("it is not a statlssvm_fast model")
        for member in archive.infolist():
            remaining_bytes -= member.file_size
            if member.compress_type != zipfile.ZIP_STORED or remaining_bytes < 0:
                raise ValueError("it has been compressed or altered")
            with archive.open(member) as entry:
                np.lib.format.read_magic(entry)
                shape, _, dtype = np.lib.format.read_array_header_1_0(entry)
                if math.prod(shape) * dtype.itemsize != member.file_size - entry.tell():
                    raise ValueError(f"the entry {member.filename} has the wrong size")
                entry.seek(0)
                array = np.lib.format.read_array(entry, allow_pickle=False)
                entries[member.filename.removesuffix(".npy")] = array
    return entries


def _pop_floats(entries: Entries, name: str, *shape: int | None) -> Array:
    """None in `shape` matches any length."""
    array = entries.pop(name)
    lengths = zip(array.shape, shape, strict=False)
    if (
        array.dtype.kind != "f"
        or array.ndim != len(shape)
        or any(b not in (a, None) for a, b in lengths)
    ):
        raise ValueError(
            f'entry "{name}" is {array.dtype} of shape {array.shape}, which does not match {shape}'
        )
    return np.require(array, np.float64, ["C", "A"])


def _read_header(entries: Entries) -> dict[str, Any]:
    """Return the header, migrated to the current version."""
    header = json.loads(entries.pop("header").tobytes())
    if header.get("format") != FORMAT:
        raise ValueError("it is not a statlssvm_fast model")
    if header["version"] == 1:
        header = {"robust": None} | header
        header |= {"version": 2, "loss_name": None, "converged": True, "min_robust_scale": 0.0}
        header |= {"has_row_results": True, "breaks_key_ties": False, "warp": None}
    if header["version"] != VERSION:
        raise ValueError(
            f"it has format version {header['version']}, and this release reads up to {VERSION}. "
            "If a newer release wrote it, upgrade statlssvm_fast"
        )
    return header


def _read_schema(header: dict[str, Any], feature_count: int) -> Schema:
    names = None if header["names"] is None else tuple(map(str, header["names"]))
    encodings = tuple(
        ColumnEncoding(kind, int(origin), zone) for kind, origin, zone in header["scales"]
    )
    are_known = all(encoding.kind in ("number", "date", "duration") for encoding in encodings)
    if not (
        are_known and feature_count and len(encodings) == feature_count == len(names or encodings)
    ):
        raise ValueError(
            f'header keys "names" and "scales" do not describe {feature_count} columns'
        )
    return Schema(names, encodings)


def _restore_problem(header: dict[str, Any], entries: Entries) -> tuple[Problem, Dataset]:
    """Return the problem, and its data set with the final weights. Other entries are options."""
    X = _pop_floats(entries, "X", None, None)
    y, response = _pop_floats(entries, "y", len(X)), header["response"]
    if header["robust"]:
        final_weights = _pop_floats(entries, "weights", len(y))
        entries["weights"] = entries.pop("given_weights")
    given, options = make_problem(
        Table("X", X, _read_schema(header, X.shape[1])),
        Table("y", y[:, None], Schema(None if response is None else (str(response),), (PLAIN,))),
        check_options(header["params"] | entries | {"robust": header["robust"]}),
    )
    if header["loss_name"] is not None:
        options = options._replace(loss=UnavailableLoss(str(header["loss_name"])))
    if not header["robust"]:
        return Problem(given, options), given
    if not 0 <= final_weights.min() <= final_weights.max() < 1e100:
        raise ValueError('entry "weights" has values outside [0, 1e100)')
    return Problem(given, options), given.with_weights(given.select_used(final_weights))


def restore_model(entries: Entries) -> FittedModel:
    header = _read_header(entries := dict(entries))
    statistics = sufficient_statistics.pop_entries(entries)
    solution = {"alpha": entries.pop("alpha")} if "alpha" in entries else {}
    (given, options), dataset = _restore_problem(header, entries)
    training, intercept = dataset.training, float(header["intercept"])
    training.breaks_key_ties = bool(header["breaks_key_ties"])
    solvers = SolverDispatcher(training, options.solver_spec)
    config = Problem(dataset, options).make_tuning_config(solvers)
    lacks_lag = options.criterion == "block" and options.lag is None
    if config.tunable.names or options.solver == "auto" or lacks_lag:
        raise ValueError("its parameters are incomplete")
    if foci := check_foci(header["warp"] or ()):
        if not all(0 <= focus.input < training.feature_count for focus in foci):
            raise ValueError('header key "warp" refers to an input that the fit does not use')
        config = config._replace(warp=Warp(foci))
    has_alpha = SOLVERS[options.solver].stores_alpha and not (config.warp or config.has_trend)
    alpha = _pop_floats(solution, "alpha", len(training)) if has_alpha else None
    if not np.isfinite(np.append(0 if alpha is None else alpha, intercept)).all():
        raise ValueError("its solution is not finite")
    parameters = make_initial_parameters(training, config)
    training.source = sufficient_statistics.restore_source(
        statistics, parameters.kernel, bool(header["has_row_results"])
    )
    return FittedModel(
        given, dataset, options, parameters, solvers.spec,
        solvers.restore(parameters, alpha, intercept),
        bool(header["converged"]), float(header["min_robust_scale"]),
        None if header["score"] is None else float(header["score"]),
    )  # fmt: skip


def read_file(path: str | os.PathLike[str]) -> FittedModel:
    with open(path, "rb") as file:
        try:
            return restore_model(_read_entries(file))
        except (zipfile.BadZipFile, EOFError) as error:
            reason = f"it is truncated, damaged, or not a model file ({error})"
        except KeyError as error:
            reason = f"it lacks the entry {error}"
        except Exception as error:  # a foreign file can fail a parser in any way
            reason = str(error).rstrip(".")
    raise ValueError(f"Cannot load {path}: {reason}.")
