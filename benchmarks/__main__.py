"""python -m benchmarks [SECTION ...] [WORKLOAD ...]"""

import sys

from benchmarks import (
    accuracy,
    families,
    fitting,
    jobs,
    large_fits,
    mixed,
    options,
    scale,
    selection,
    serving,
    untuned,
    uploads,
)
from benchmarks.workloads import WORKLOADS

SECTIONS = {
    module.__name__.split(".")[1]: module
    for module in (
        fitting,
        families,
        accuracy,
        selection,
        options,
        jobs,
        serving,
        mixed,
        uploads,
        scale,
        large_fits,
        untuned,
    )
}

if unknown := set(sys.argv[1:]) - {*SECTIONS, *WORKLOADS}:
    sys.exit(f"Unknown: {', '.join(unknown)}. Choose from {', '.join([*SECTIONS, *WORKLOADS])}.")
workloads = [name for name in WORKLOADS if name in sys.argv]
for name in [name for name in SECTIONS if name in sys.argv] or (["fitting"] if workloads else SECTIONS):
    print(f"\n## {SECTIONS[name].__doc__}\n", flush=True)
    SECTIONS[name].run(*([workloads] if name in ("fitting", "families") and workloads else []))
