"""Builds each plugin, or those that are named, as one executable and an archive of it, for this platform."""

import io
import json
import os
import platform
import re
import subprocess
import sys
import tarfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from notices import notices
from release import DIST, PLUGINS, ROOT, archive_name, executable_name

SYSTEM = platform.system().lower()
ARCH = {"x86_64": "amd64", "aarch64": "arm64"}.get(platform.machine().lower(), platform.machine().lower())
NEWEST_GLIBC = 28


def freeze(plugin: str) -> None:
    work = ROOT / "build" / plugin
    command = [sys.executable, "-m", "PyInstaller", "--noconfirm", "--log-level=ERROR"]
    command += [f"--distpath={DIST}", f"--workpath={work}", str(ROOT / "packaging" / "plugin.spec")]
    # A cache each, since builds that run side by side would strip the same libraries into one.
    settings = {"KUBECTL_OP_PLUGIN": plugin, "PYINSTALLER_CONFIG_DIR": str(work / "cache")}
    subprocess.run(command, env=os.environ | settings, check=True)
    contents = json.loads((work / "plugin" / "contents.json").read_text())
    executable = DIST / executable_name(plugin, SYSTEM)
    floor = glibc_floor([executable, *dict(contents["binaries"]).values()]) if SYSTEM == "linux" else None
    files = {
        executable.name: executable.read_bytes(),
        "LICENSE": (ROOT / "LICENSE").read_bytes(),
        "NOTICES": notices(contents["modules"], dict(contents["binaries"])).encode(),
    }
    with tarfile.open(DIST / archive_name(plugin, SYSTEM, ARCH), "w:gz", compresslevel=6) as archive:
        for name, data in files.items():
            entry = tarfile.TarInfo(name)
            entry.size, entry.mode = len(data), 0o755 if name == executable.name else 0o644
            entry.mtime = int(executable.stat().st_mtime)
            archive.addfile(entry, io.BytesIO(data))
    print(
        f"{executable.name}: {executable.stat().st_size / 1e6:.1f} MB" + (f", needs glibc 2.{floor}" if floor else "")
    )


def glibc_floor(binaries: list[Path | str]) -> int:
    """The minor version that they need. It ends the build if that would leave out RHEL 8."""
    needs = {}
    for binary in binaries:
        headers = subprocess.run(["objdump", "-p", binary], capture_output=True, text=True, check=True).stdout
        needs[binary] = max(map(int, re.findall(r"GLIBC_2[.]([0-9]+)", headers)), default=0)
    if too_new := [f"{binary} needs glibc 2.{minor}" for binary, minor in needs.items() if minor > NEWEST_GLIBC]:
        raise SystemExit("\n".join([*too_new, f"Nothing that is bundled may need more than 2.{NEWEST_GLIBC}."]))
    return max(needs.values())


if __name__ == "__main__":
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        list(pool.map(freeze, sys.argv[1:] or PLUGINS))
