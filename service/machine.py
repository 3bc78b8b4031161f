"""What this machine, or the container on it, has to offer."""

from pathlib import Path

import psutil

_CGROUP_MEMORY = Path("/sys/fs/cgroup/memory.max")


def half_of_memory() -> int:
    limit = _CGROUP_MEMORY.read_text().strip() if _CGROUP_MEMORY.exists() else ""
    return min(psutil.virtual_memory().total, int(limit) if limit.isdigit() else 2**62) // 2
