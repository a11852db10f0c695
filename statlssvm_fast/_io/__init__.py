"""Model files, and the plain contents that they and pickles hold."""
