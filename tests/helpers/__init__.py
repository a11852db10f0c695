"""Code that the tests share. pytest puts ``tests/`` on the import path."""
