"""Where the real data sets are."""

import os
from pathlib import Path

DATA = Path(os.environ.get("PARTLOOP_DATA", Path(__file__).parents[2] / "shared" / "data"))
