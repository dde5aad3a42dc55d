"""A long fault run: python -m tests.benchmarks.faults [--embedded] [--mails 10000] [--faults 100]"""

import argparse
import asyncio
from pathlib import Path
from tempfile import mkdtemp

from tests.faults.fault_injection import FaultInjectionRun
from wenda_runtime.logs import configure_logging

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--embedded", dest="is_embedded", action="store_true")
parser.add_argument("--mails", dest="mail_count", type=int, default=10_000)
parser.add_argument("--requests", dest="exam_count", type=int, default=60)
parser.add_argument("--faults", dest="fault_count", type=int, default=100)
parser.add_argument("--seconds", dest="duration_seconds", type=int, default=500)
parser.add_argument("--seed", type=int, default=1)

if __name__ == "__main__":
    options, directory = vars(parser.parse_args()), Path(mkdtemp(prefix="wenda-faults-"))
    configure_logging("error")
    print(f"The services' logs are in {directory}", flush=True)
    for name, value in asyncio.run(FaultInjectionRun(directory, options.pop("seed")).run(**options)).items():
        print(f"{name}: {value}")
