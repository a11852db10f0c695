"""Minimizers of an `Objective` over a `SearchSpace`, with no knowledge of the model."""
