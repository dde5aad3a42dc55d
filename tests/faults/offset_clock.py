"""Runs `wenda` with a clock that a test can set: python offset_clock.py OFFSET_FILE ARGUMENT...

The file holds the number of seconds by which the clock is ahead.
"""

import runpy
import sys
from datetime import datetime, timedelta
from pathlib import Path
from types import SimpleNamespace

from wenda_runtime import clock

if __name__ == "__main__":
    offset_file = Path(sys.argv.pop(1))
    clock.datetime = SimpleNamespace(
        now=lambda time_zone: datetime.now(time_zone) + timedelta(seconds=int(offset_file.read_text()))
    )
    runpy.run_module("wenda", run_name="__main__")
