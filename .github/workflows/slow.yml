name: Slow checks

on:
  schedule:
    - cron: "17 3 * * 1"
  workflow_dispatch:

permissions:
  contents: read

jobs:
  slow:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - run: >
          sudo apt-get update && sudo apt-get install -y
          clang libclang-rt-dev gcc-aarch64-linux-gnu gcc-mingw-w64-x86-64 musl-tools qemu-user postgresql
          wine wine64
      - uses: mamba-org/setup-micromamba@v3
      - run: ls -d /usr/lib/postgresql/*/bin >> "$GITHUB_PATH"
      - run: bash .ci/slow
