"""What this machine, or the container on it, has to offer."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import psutil
from joblib import cpu_count

CORES: int = cpu_count()  # It heeds a container's quota.


def half_of_memory(root: Path = Path("/")) -> int:
    return min([psutil.virtual_memory().total, *_cgroup_memory_limits(root)]) // 2


def _cgroup_memory_limits(root: Path) -> Iterator[int]:
    """Those of this process's group and of each group above it. A container may see its own as the top one."""
    memberships = root / "proc/self/cgroup"
    for line in memberships.read_text().splitlines() if memberships.exists() else ():
        _, controllers, name = line.split(":", 2)
        if not controllers:  # Version 2.
            top, file = root / "sys/fs/cgroup", "memory.max"
        elif "memory" in controllers.split(","):  # Version 1.
            top, file = root / "sys/fs/cgroup/memory", "memory.limit_in_bytes"
        else:
            continue
        group = Path(name.lstrip("/"))
        for folder in (group, *group.parents):
            with suppress(OSError, ValueError):  # Without a limit, the file is absent or says "max".
                yield int((top / folder / file).read_text())


def try_writing(folder: Path) -> None:
    """Raises OSError if the folder is full or read-only. Leaves no file."""
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryFile(dir=folder) as file:
        file.write(bytes(2**14))


def name_this_process(name: str) -> None:
    """For `top` and the kernel's log of what it killed, on Linux."""
    with suppress(OSError):
        Path("/proc/self/comm").write_text(name)


def ensure_cache_folder(spare: Path) -> None:
    """numba's last resort for compiled kernels is the user's cache folder, which a container may not let it write."""
    try:
        try_writing(Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache"))
    except (OSError, RuntimeError):  # The second for a user without a home.
        os.environ["XDG_CACHE_HOME"] = str(spare)
