name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  build:
    strategy:
      matrix:
        runner: [ubuntu-24.04, ubuntu-24.04-arm, macos-15-intel, macos-15, windows-2022]
    runs-on: ${{ matrix.runner }}
    defaults:
      run:
        shell: bash -el {0}
    steps:
      - uses: actions/checkout@v5
      - uses: mamba-org/setup-micromamba@v2
        with:
          environment-file: packaging/environment.yml
          environment-name: freezer
      - run: packaging/install.sh python
      - run: python packaging/freeze.py
      - name: Have each executable make a request
        run: python packaging/smoke.py
      - uses: actions/upload-artifact@v4
        with:
          name: archives-${{ matrix.runner }}
          path: dist/*.tar.gz
          if-no-files-found: error

  image:
    needs: build
    strategy:
      matrix:
        runner: [ubuntu-24.04, ubuntu-24.04-arm]
    runs-on: ${{ matrix.runner }}
    steps:
      - uses: actions/checkout@v5
      - uses: actions/download-artifact@v5
        with:
          name: archives-${{ matrix.runner }}
          path: dist
      - name: Build the image, and run it as the approver Job does
        run: |
          for archive in dist/*.tar.gz; do tar -xzf "$archive" -C dist; done
          docker build -f packaging/Containerfile -t "kubectl-op:$GITHUB_REF_NAME" .
          docker run --rm --read-only --tmpfs /tmp:exec "kubectl-op:$GITHUB_REF_NAME" --plugin-version
          docker save "kubectl-op:$GITHUB_REF_NAME" | gzip > "kubectl-op-image-$(dpkg --print-architecture).tar.gz"
      - uses: actions/upload-artifact@v4
        with:
          name: archives-image-${{ matrix.runner }}
          path: kubectl-op-image-*.tar.gz
          if-no-files-found: error

  publish:
    needs: [build, image]
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - run: python -m pip install .
      - uses: actions/download-artifact@v5
        with:
          pattern: archives-*
          merge-multiple: true
          path: dist
      - name: Merge the manifests
        env:
          DOWNLOAD_URL: ${{ github.server_url }}/${{ github.repository }}/releases/download/{version}
        run: |
          python packaging/manifests.py
          # The tag must be the version that the manifests point at.
          grep -qx "  version: $GITHUB_REF_NAME" dist/plugins/op-install.yaml
      - name: Publish
        env:
          GH_TOKEN: ${{ github.token }}
        run: gh release create "$GITHUB_REF_NAME" --generate-notes dist/*.tar.gz dist/checksums.txt dist/plugins/*.yaml
