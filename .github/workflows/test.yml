name: test

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    strategy:
      fail-fast: false
      matrix:
        target: [test, test-compose]
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - name: Make room for torch
        run: sudo rm -rf /usr/local/lib/android /usr/share/dotnet
      - run: sudo apt-get update && sudo apt-get install --yes --no-install-recommends pgbouncer texlive-latex-recommended
      - uses: actions/cache@v4
        with:
          path: |
            ~/.cache/huggingface
            ~/.cache/humor-lab
          key: downloads-${{ matrix.target }}-${{ hashFiles('constraints.txt') }}
      - run: make ${{ matrix.target }}

  apple-silicon:
    runs-on: macos-latest
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - run: make test-quick
      - run: .venv/bin/pytest tests/e2e
      - run: .venv/bin/humor demo
      - run: .venv/bin/humor doctor || true # shows the device. A runner's GPU may fail the test, as virtual ones do
