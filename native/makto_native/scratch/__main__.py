"""`python -m makto_native.scratch ROWS.arrow FOLDER SIZES` writes an untrained model."""

import json
import sys
from pathlib import Path

from ..startup import importing

with importing():
    from .model import Sizes, create_model, texts_in

rows, output, sizes = sys.argv[1:]
create_model(texts_in(Path(rows)), Sizes(**json.loads(sizes)), Path(output))
