"""Builds each plugin, or those that are named, as one executable and an archive of it, for this platform."""

import io
import json
import os
import platform
import re
import shutil
import subprocess
import sys
import tarfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from notices import notices
from release import DIST, PLUGINS, ROOT, archive_name, executable_name

SYSTEM = platform.system().lower()
ARCH = {"x86_64": "amd64", "aarch64": "arm64"}.get(platform.machine().lower(), platform.machine().lower())


def freeze(plugin: str) -> None:
    work = ROOT / "build" / plugin
    command = [sys.executable, "-m", "PyInstaller", "--noconfirm", "--log-level=ERROR"]
    command += [f"--distpath={DIST}", f"--workpath={work}", str(ROOT / "packaging" / "plugin.spec")]
    # A cache each, since builds that run side by side would strip the same libraries into one.
    settings = {"KUBECTL_OP_PLUGIN": plugin, "PYINSTALLER_CONFIG_DIR": str(work / "cache")}
    subprocess.run(command, env=os.environ | settings, check=True)
    contents = json.loads((work / "plugin" / "contents.json").read_text())
    executable = DIST / executable_name(plugin, SYSTEM)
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
    floor = glibc_floor([executable, *dict(contents["binaries"]).values()])
    print(f"{executable.name}: {executable.stat().st_size / 1e6:.1f} MB" + (f", needs glibc {floor}" if floor else ""))


def glibc_floor(binaries: list[Path]) -> str:
    if SYSTEM != "linux" or not shutil.which("objdump"):
        return ""
    symbols = subprocess.run(["objdump", "-T", *map(str, binaries)], capture_output=True, text=True).stdout
    return f"2.{max(map(int, re.findall(r'GLIBC_2[.]([0-9]+)', symbols)))}"


if __name__ == "__main__":
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        list(pool.map(freeze, sys.argv[1:] or PLUGINS))
