"""`tests/isolated python -m benchmarks.faults 1000 [--fleet] [--seed 1]`. It exits with 1 if any harm was done."""

import argparse
import json
import sys
import tempfile
from pathlib import Path

from benchmarks.faults.run import run

parser = argparse.ArgumentParser()
parser.add_argument("images", type=int)
parser.add_argument("--fleet", action="store_true", help="Use PostgreSQL and Redis.")
parser.add_argument("--workers", type=int, default=1)
parser.add_argument("--seed", type=int, default=1)
parser.add_argument("--keep", type=Path, metavar="DIR", help="Work in this new folder, and leave the node's log there.")
options = parser.parse_args()

with tempfile.TemporaryDirectory() as scratch:
    folder = options.keep or Path(scratch, "run")
    folder.mkdir()
    outcome = run(folder.resolve(), options.images, seed=options.seed, fleet=options.fleet, workers=options.workers)
print(json.dumps(outcome, indent=1))
sys.exit(any(outcome["harm"].values()))
