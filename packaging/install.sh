#!/usr/bin/env bash
# Installs the plugins and PyInstaller into the Python that is named, for freeze.py.
set -euo pipefail
python=$1
wheels=$(mktemp -d)
trap 'rm -rf "$wheels"' EXIT
cd "$(dirname "$0")/.."

# Left to itself, pip takes the wheels for this machine's glibc, which may be newer than our users'.
platforms=()
if [ "$(uname)" = Linux ]; then
  platforms=(--only-binary=:all: --platform "manylinux2014_$(uname -m)")
  for minor in $(seq 17 28); do platforms+=(--platform "manylinux_2_${minor}_$(uname -m)"); done
fi
pip=("$python" -m pip --quiet --disable-pip-version-check)
"${pip[@]}" download --dest "$wheels" ${platforms[@]+"${platforms[@]}"} . pyinstaller setuptools
"${pip[@]}" install --root-user-action=ignore --no-index --find-links "$wheels" --editable . pyinstaller
