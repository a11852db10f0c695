"""The directories that the tests read."""

import os
from pathlib import Path

TESTS_DIRECTORY = Path(__file__).parents[1]
PROJECT_ROOT = TESTS_DIRECTORY.parent
TABLES_DIRECTORY = Path(os.environ.get("STATLSSVM_TABLES", PROJECT_ROOT.parent / "shared" / "data"))
