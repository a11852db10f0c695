"""The plain dense formulas. They share no code with the package."""

import numpy as np
from scipy.signal import lfilter


def compute_kernel(name, X, Z, bandwidth, amplitude=None):
    X, Z = (np.asarray(A, float).reshape(len(A), -1) for A in (X, Z))
    if name == "linear":
        return (X / bandwidth) @ (Z / bandwidth).T
    squares = ((X[:, None] - Z[None]) / bandwidth) ** 2
    if name == "additive":
        return (np.exp(-squares / 2) * (1 if amplitude is None else amplitude)).sum(axis=2)
    q = squares.sum(axis=2)
    r = np.sqrt(q)
    return {
        "rbf": np.exp(-q / 2),
        "gauss4": (3 - q) / 2 * np.exp(-q / 2),
        "matern32": (1 + 3**0.5 * r) * np.exp(-(3**0.5) * r),
        "matern52": (1 + 5**0.5 * r + 5 * q / 3) * np.exp(-(5**0.5) * r),
    }[name]


def compute_loss(name, e, v):
    if name == "linf":
        return np.abs(e).max()
    c = 1.345 * 1.4826 * np.median(np.abs(e - np.median(e)))
    huber = np.where(np.abs(e) <= c, e**2 / 2, c * np.abs(e) - c**2 / 2)
    return np.average({"mse": e**2, "mae": np.abs(e), "huber": huber}[name], weights=v)


class Reference:
    """Solves the bordered system [A 1; 1' 0] directly."""

    def __init__(self, X, y, kernel, bandwidth, gamma, amplitude=None, weights=None):
        self.X, self.y, self.n = np.asarray(X, float).reshape(len(y), -1), y, len(y)
        self.settings = kernel, bandwidth, gamma, amplitude
        self.weights = np.ones(self.n) if weights is None else weights
        self.A = self.compute_kernel_rows(self.X) + np.diag(1 / (gamma * self.weights))
        ones = np.ones((self.n, 1))
        self.bordered = np.block([[self.A, ones], [ones.T, 0]])
        *alpha, self.intercept = np.linalg.solve(self.bordered, np.append(y, 0))
        self.alpha = np.array(alpha)
        self.residuals = y - self.predict(self.X)

    def compute_kernel_rows(self, Z):
        name, bandwidth, _, amplitude = self.settings
        return compute_kernel(name, Z, self.X, bandwidth, amplitude)

    def predict(self, Z):
        return self.compute_kernel_rows(Z) @ self.alpha + self.intercept

    def compute_smoother(self, Z):
        right_hand_sides = np.vstack([self.compute_kernel_rows(Z).T, np.ones(len(Z))])
        return np.linalg.solve(self.bordered, right_hand_sides)[:-1].T

    def compute_dof_and_sigma(self):
        S = self.compute_smoother(self.X)
        noise_dof = self.n - 2 * np.trace(S) + np.trace(S @ S)
        return np.trace(S), np.sqrt(self.weights @ self.residuals**2 / noise_dof)

    def compute_evidence(self):
        s = np.linalg.solve(self.A, np.ones(self.n)).sum()
        log_determinant = np.linalg.slogdet(self.A)[1] + np.log(s)
        return ((self.n - 1) * np.log(self.y @ self.alpha) + log_determinant) / self.n

    def refit_without(self, rows):
        kept = np.delete(np.arange(self.n), rows)
        return Reference(self.X[kept], self.y[kept], *self.settings, self.weights[kept])

    def compute_fold_residuals(self, labels):
        """Return the residuals from refitting without each fold."""
        residuals = np.empty(self.n)
        for label in np.unique(labels):
            rows = np.flatnonzero(labels == label)
            residuals[rows] = self.y[rows] - self.refit_without(rows).predict(self.X[rows])
        return residuals


def compute_posterior_variance(reference, rows, prior, constant):
    """Return the variance over σ² of functionals with kernel `rows`, and `constant` on f = 1."""
    right_hand_sides = np.vstack([rows.T, np.full(len(rows), constant)])
    explained = (right_hand_sides * np.linalg.solve(reference.bordered, right_hand_sides)).sum(
        axis=0
    )
    return reference.settings[2] * (prior - explained)


def compute_autocorrelations(coefficients, n):
    response = lfilter([1], np.append(1, -np.array(coefficients)), np.eye(1, n + 3000)[0])
    covariances = np.correlate(response, response, "full")[len(response) - 1 :][:n]
    return covariances / covariances[0]


def compute_numerical_gradient_terms(compute_matrix, values, matrix, vector):
    """Return tr(matrix ∂K) and ∂K vector in the log of each of `values`, by differences."""
    derivatives = [
        (compute_matrix(values * np.exp(step)) - compute_matrix(values * np.exp(-step))) / 2e-5
        for step in 1e-5 * np.eye(len(values))
    ]
    return np.tensordot(derivatives, matrix), np.array(derivatives) @ vector
