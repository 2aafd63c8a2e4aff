name: ports

on:
  push:
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

jobs:
  native:
    strategy:
      fail-fast: false
      matrix:
        include:
          - system: windows-latest
            binary: target/debug/stockade.exe
          - system: macos-latest
            binary: target/debug/stockade
    runs-on: ${{ matrix.system }}
    timeout-minutes: 30
    env:
      RUSTUP_TOOLCHAIN: "1.95"
      STOCKADE_TEST_BINARY: ${{ matrix.binary }}
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - run: rustup toolchain install 1.95 --profile minimal --component clippy
      - run: cargo clippy --locked --package stockade-cli -- -D warnings
      - run: cargo build --locked --package stockade-cli
      - run: cargo test --locked --package stockade-sys --tests
      - run: cargo run --locked --package stockade-cli -- doctor
      - if: ${{ !cancelled() }}
        run: python scripts/ports/test_port.py --verbose
