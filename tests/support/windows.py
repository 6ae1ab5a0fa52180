"""conda-forge's Python for Windows, run under Wine."""

import configparser
import os
import subprocess
import sys

from tests.support.programs import ROOT, environment, program

FOLDER = ROOT / ".tools/windows"


def as_windows_path(path):
    return "Z:" + str(path).replace("/", "\\")


def _fetch_python():
    setup = configparser.ConfigParser()
    setup.read(ROOT / "setup.cfg")
    requirements, installed = setup["options"]["install_requires"], FOLDER / "requirements.txt"
    if installed.exists() and installed.read_text() == requirements:
        return
    create = [program("micromamba"), "create", "--yes", "--quiet", "--override-channels", "--channel=conda-forge"]
    subprocess.run([*create, "--platform=win-64", f"--prefix={FOLDER}", "python=3.13"], check=True)
    for_windows = ["--platform=win_amd64", "--python-version=3.13", "--only-binary=:all:", "--no-compile"]
    install = [sys.executable, "-m", "pip", "install", "--quiet", "--upgrade", f"--target={FOLDER}/Lib/site-packages"]
    subprocess.run([*install, *for_windows, *requirements.split()], check=True)
    installed.write_text(requirements)


class Windows:
    """Runs a plugin with its output in a pipe, whose encoding is then a legacy code page."""

    python = as_windows_path(FOLDER / "python.exe")

    def __init__(self):
        self._wine = program("wine")
        _fetch_python()
        inherited = {name: value for name, value in environment().items() if not name.startswith("PYTHON")}
        self._environment = inherited | {
            "WINEPREFIX": str(FOLDER / "prefix"),
            "WINEDEBUG": "-all",
            "WINEDLLOVERRIDES": "mscoree,mshtml=",  # or it would offer to download them
            "WINEPATH": as_windows_path(FOLDER / "Library/bin"),
            "PYTHONPATH": as_windows_path(ROOT),
            "LC_ALL": "C.UTF-8",
        }

    def __enter__(self):
        # What Wine starts for itself outlives the first program, and would hold that one's pipes open.
        quiet = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
        os.makedirs(self._environment["WINEPREFIX"], exist_ok=True)
        subprocess.run([program("wineserver"), "--persistent"], env=self._environment, **quiet)
        subprocess.run([self._wine, "wineboot"], env=self._environment, check=True, **quiet)
        return self

    def __exit__(self, *_):
        subprocess.run([program("wineserver"), "--kill"], env=self._environment)

    def run(self, plugin, *words, kubeconfigs, expect=0, cwd=None):
        command = [self._wine, self.python, "-c", f"from kubectl_plugins.commands.{plugin} import main; main()", *words]
        variables = self._environment | {"KUBECONFIG": ";".join(map(as_windows_path, kubeconfigs))}
        done = subprocess.run(command, env=variables, cwd=cwd, input="", capture_output=True, encoding="cp1252")
        assert done.returncode == expect, done.stdout + done.stderr
        return done
