"""Fits of Dask arrays: workers reduce each chunk to sufficient statistics for the solvers."""
