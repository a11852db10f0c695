"""Foundations with no statistics: types, validation, linear algebra, threads and memory."""
