name: CI

on:
  push:
    branches: [main]
    tags: ["v*"]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    strategy:
      fail-fast: false
      matrix:
        python: ["3.11", "3.13"]
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: ${{ matrix.python }}
      - uses: actions/setup-java@v4
        with:
          distribution: temurin
          java-version: "17"
      - uses: actions/setup-node@v4
        with:
          node-version: "20"
      - run: npm ci --prefix tests/node
      - run: make .venv/dev
      # The job's only compilation. The wheel is built from the sdist.
      - run: .venv/bin/python -m build --outdir dist
      - run: make .venv/built WHEEL="$(echo dist/*.whl)"
      - name: Try the wheel outside the checkout
        working-directory: ${{ runner.temp }}
        run: |
          python -m venv venv
          venv/bin/pip install --constraint "$GITHUB_WORKSPACE/requirements.lock" "$GITHUB_WORKSPACE"/dist/*.whl
          venv/bin/wiretag rehearse
      - run: make lint
      - run: make test
        env:
          WIRETAG_REQUIRE_SERVICES: "1"

  wheels:
    runs-on: ${{ matrix.os }}
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, ubuntu-24.04-arm, macos-latest]
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.13"
      - run: pip install cibuildwheel
      - run: cibuildwheel --output-dir dist
      - uses: actions/upload-artifact@v4
        with:
          name: wheels-${{ matrix.os }}
          path: dist/*.whl
