"""The summary table of a fit, and its diagnostic notes."""

import html

import numpy as np

from statlssvm_fast._compiled.banded import MAX_SCALED_GAMMA
from statlssvm_fast._data.dataset import Dataset
from statlssvm_fast._data.training_data import TrainingData
from statlssvm_fast._fitting.model import FittedModel
from statlssvm_fast._fitting.options import get_loss_name
from statlssvm_fast._kernels import RbfKernel
from statlssvm_fast._noise import correlation
from statlssvm_fast._solvers import SolverDispatcher
from statlssvm_fast._solvers.trend import TrendPredictor
from statlssvm_fast._tuning import tune
from statlssvm_fast._tuning.config import TuningConfig
from statlssvm_fast._utils.arrays import argsort_stable

_MAX_TESTED_ROW_COUNT = 5000
_DURATIONS = (("years", 31_557_600), ("days", 86_400), ("hours", 3600), ("minutes", 60))


class Summary(str):
    """The table as text. ``rows`` holds its labels and values, and ``notes`` what follows it."""

    rows: list[tuple[str, str]]
    notes: list[str]

    def __repr__(self) -> str:
        return str.__str__(self)

    def _repr_html_(self) -> str:
        cells = "".join(
            f'<tr><th style="text-align:left">{html.escape(label)}</th>'
            f'<td style="text-align:left">{html.escape(value)}</td></tr>'
            for label, value in self.rows
        )
        return f"<table>{cells}</table>" + "".join(
            f"<p>{html.escape(note)}</p>" for note in self.notes
        )


def _escape_text(text: str) -> str:
    """Escape control characters, so that a column name cannot corrupt the table."""
    return "".join(char if char.isprintable() else repr(char)[1:-1] for char in text)


def _select_duration(seconds: float) -> tuple[str, int]:
    return next((pair for pair in _DURATIONS if seconds >= pair[1]), ("seconds", 1))


def _format_bandwidth(bandwidth: float, kind: str) -> str:
    if np.isinf(bandwidth):
        return "inf (left out)"
    if kind == "number":
        return f"{bandwidth:.4g}"
    unit, seconds = _select_duration(bandwidth)
    return f"{bandwidth / seconds:.4g} {unit}"


def _make_bandwidth_rows(model: FittedModel) -> list[tuple[str, str]]:
    dataset, kernel = model.dataset, model.parameters.kernel
    bandwidths = dataset.expand_features(kernel.bandwidth, np.inf)
    texts = [
        _format_bandwidth(h, encoding.kind)
        for h, encoding in zip(bandwidths, dataset.schema.encodings, strict=True)
    ]
    if len(kernel.amplitude):
        amplitudes = dataset.expand_features(kernel.amplitude, 0.0)
        texts = [f"{text}, amplitude {a:.3g}" for text, a in zip(texts, amplitudes, strict=True)]
    return [
        (f"bandwidth of {_escape_text(name)}", text)
        for name, text in zip(dataset.names, texts, strict=True)
    ]


def _make_structure_rows(model: FittedModel) -> list[tuple[str, str]]:
    """Return a row for each focus of the warp, and one for each slope of the trend."""
    dataset, parameters, rows = model.dataset, model.parameters, []
    if not (parameters.warp or parameters.has_trend) or dataset.training.is_degenerate:
        return []
    columns = dataset.select_active_values(np.arange(dataset.X.shape[1], dtype=float)).astype(int)
    names = [_escape_text(dataset.names[column]) for column in columns]
    encodings = [dataset.schema.encodings[column] for column in columns]
    for center, _, _, axis in parameters.warp.foci if parameters.warp else ():
        assert parameters.warp
        slope = parameters.warp.differentiate(np.full((1, len(columns)), center), axis)[0][0]
        bandwidth = _format_bandwidth(
            parameters.kernel.bandwidth[axis] / slope, encodings[axis].kind
        )
        position = encodings[axis].decode(np.array([center]))[0]
        text = (
            f"{position:.6g}"
            if encodings[axis].kind == "number"
            else str(position.astype(f"{position.dtype.kind}8[s]"))
        )
        rows.append((f"warp of {names[axis]}", f"bandwidth {bandwidth} at {text}"))
    if isinstance(model.predictor, TrendPredictor):
        for name, encoding, slope in zip(names, encodings, model.predictor.slopes, strict=True):
            unit, seconds = (
                ("", 1)
                if encoding.kind == "number"
                else _select_duration(dataset.training.ranges[names.index(name)] / 2)
            )
            text = f"{slope * dataset.unit * seconds:.4g} per {unit.removesuffix('s') or 'unit'}"
            rows.append((f"trend in {name}", text))
    return rows


def _format_row_count(dataset: Dataset) -> str:
    if dataset.training.is_subsample:
        return (
            f"{dataset.training.total_row_count:,} (R² is from {len(dataset.training):,} of them)"
        )
    unused_count = len(dataset.y) - len(dataset.training)
    dropped = 0 if dataset.complete is None else int((~dataset.complete).sum())
    text = f"{len(dataset.training):,}"
    text += f", and {dropped:,} dropped as missing" * bool(dropped)
    return text + f", and {unused_count - dropped:,} of weight zero" * (unused_count > dropped)


def _format_solver(model: FittedModel) -> str:
    name, rank = model.spec
    if model.predictor.is_exact:
        return f"{name}, exact"
    return f"{name}{f' capped at rank {rank:,}' if rank else ''}, approximate"


def _make_noise_rows(model: FittedModel, autocorrelation: float) -> list[tuple[str, str]]:
    options, rows = model.options, [("residual autocorrelation", f"{autocorrelation:.2f}")]
    if options.lag is not None:
        rows.append(("lag", str(options.lag)))
    if options.is_correlated:
        coefficients = ", ".join(f"{value:.3f}" for value in options.autoregression)
        rows.append(("autoregression", coefficients or "none found"))
    if options.robust:
        count = model.find_outliers().sum()
        rows.append(("down-weighted", f"{count:,} rows below half weight ({options.robust})"))
    return rows


def _favors_autoregression(training: TrainingData) -> bool:
    """Return whether the default model of one input has autoregressive errors."""
    order = argsort_stable(training.X[:, 0])
    start = max(len(order) - _MAX_TESTED_ROW_COUNT, 0) // 2
    window = training.take(order[start : start + _MAX_TESTED_ROW_COUNT])
    if window.is_degenerate:
        return False
    choices = frozenset(["kernel", "warp", "trend", "correlation"])
    config = TuningConfig.for_kernel(RbfKernel(window.ranges))._replace(choices=choices)
    return tune(SolverDispatcher(window), config).parameters.correlation is not None


def _has_correlated_errors(
    model: FittedModel, autocorrelation: float, dof: float, sigma: float
) -> bool:
    """Return whether the data support autoregressive errors."""
    if model.options.is_sequential or not model.dataset.training.source.has_row_results:
        return False
    training = model.select_inliers()
    if sigma < 1e-3 * np.std(training.y):
        return False  # the residuals are approximation error
    is_significant = autocorrelation > max(0.15, 2.5 / len(training) ** 0.5)
    if training.feature_count > 1:
        # If the rows are sorted by y, so are the residuals, whatever the errors are.
        steps = np.sign(np.diff(training.y))
        return is_significant and abs(steps.sum()) < 0.5 * np.abs(steps).sum()
    # A fit with many degrees of freedom may have absorbed the correlated errors.
    needs_test = is_significant or (len(training) >= 50 and dof > len(training) / 8)
    return needs_test and _favors_autoregression(training)


def _make_notes(model: FittedModel, dof: float) -> list[str]:
    training, (kernel, gamma, *_) = model.dataset.training, model.parameters
    if model.dataset.training.is_degenerate or dof < 1.05:
        return ["The fit is flat: it found no signal, and sits at the edge of the search range."]
    notes = []
    if (
        kernel.is_stationary
        and not model.parameters.warp
        and (kernel.bandwidth > training.ranges).all()
    ):
        fitted = model.predictor.predict(training.X)
        design = np.column_stack(
            [np.ones(len(training)), (training.X - training.X[0]) / training.ranges]
        )
        nonlinear_part = fitted - design @ np.linalg.lstsq(design, fitted)[0]
        if np.std(nonlinear_part) < 0.02 * np.std(fitted):
            notes.append("The fit is straight: a wider bandwidth would give much the same line.")
    if gamma * training.total_weight > 0.2 * MAX_SCALED_GAMMA / training.feature_count:
        notes.append("gamma is at the edge of the search range, which double precision sets.")
    return notes


def summarize(
    model: FittedModel, dof: float, sigma: float, r_squared: float, score: float
) -> Summary:
    dataset, options = model.dataset, model.options
    autocorrelation = correlation.compute_autocorrelation(model.compute_ordered_residuals(), 1)
    loss = options.loss and _escape_text(get_loss_name(options.loss))
    rows = [
        ("rows", _format_row_count(model.given)),
        ("kernel", model.parameters.kernel.name),
        ("gamma", f"{model.parameters.gamma:.4g}"),
        *_make_bandwidth_rows(model),
        *_make_structure_rows(model),
        ("dof", f"{dof:.1f}"),
        ("sigma", f"{sigma:.4g}"),
        ("R²", f"{r_squared:.4f}"),
        ("criterion", f"{options.criterion}{f' ({loss})' if loss else ''} = {score:.6g}"),
        ("solver", _format_solver(model)),
        *_make_noise_rows(model, autocorrelation),
    ]
    notes = _make_notes(model, dof)
    if not model.converged:
        notes.append(
            "The fit did not converge: a search or reweighting reached its iteration limit."
        )
    if _has_correlated_errors(model, autocorrelation, dof, sigma / dataset.unit):
        reason = (
            "The evidence favors autocorrelated errors, which this fit takes for signal."
            if dataset.training.feature_count == 1
            else "The residuals are autocorrelated along the rows."
        )
        notes.append(f"{reason} If the rows are a series, use correlated=True.")
    title = "LS-SVM fit" + (f" of {_escape_text(dataset.response)}" if dataset.response else "")
    width = max(len(label) for label, _ in rows)
    summary = Summary(
        "\n".join([title, *(f"  {label:<{width}}  {value}" for label, value in rows), *notes])
    )
    summary.rows, summary.notes = rows, notes
    return summary
