"""Bands, written once on the solver interface."""
