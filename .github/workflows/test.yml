name: Test

on:
  push:
    branches: ["**"]
  pull_request:

permissions:
  contents: read

jobs:
  scripts:
    name: ${{ matrix.script }}
    runs-on: ubuntu-latest
    strategy:
      fail-fast: false
      matrix:
        script: [run, sanitize, cross]
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - if: matrix.script == 'cross'
        run: >
          sudo apt-get update && sudo apt-get install -y
          clang gcc-aarch64-linux-gnu gcc-mingw-w64-x86-64 musl-tools qemu-user
      - run: bash ".ci/${{ matrix.script }}"

  versions:
    name: ${{ matrix.os }}, Python ${{ matrix.python }}, ${{ matrix.packages }}
    runs-on: ${{ matrix.os }}
    strategy:
      fail-fast: false
      matrix:
        include:
          - { os: ubuntu-latest, python: "3.11", packages: -r .ci/lowest.txt }
          - { os: ubuntu-latest, python: "3.15", packages: numpy }
          - { os: ubuntu-latest, python: "3.14t", packages: numpy }
          - { os: macos-15, python: "3.13", packages: scikit-learn }
          - { os: windows-latest, python: "3.13", packages: scikit-learn }
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: ${{ matrix.python }}
      - run: python -m pip install ".[test-core]" ${{ matrix.packages }}
      - run: python -m pytest -q
