name: Wheels

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

jobs:
  wheel:
    strategy:
      fail-fast: false
      matrix:
        # The oldest system with g++ 12. A wheel needs the glibc that built it, or a later one.
        runner: [ubuntu-22.04, ubuntu-22.04-arm]
        python: ["3.11", "3.12", "3.13", "3.14"]
    runs-on: ${{ matrix.runner }}
    env:
      CXX: g++-12
      ORT_DISABLE_TELEMETRY: "1"
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: ${{ matrix.python }}
      - run: sudo apt-get update && sudo apt-get install --yes g++-12 zlib1g-dev
      - run: make release-wheel
      - name: Run a job from the wheel, in a new environment
        run: |
          .venv/bin/uv pip install --python .venv pytest
          .venv/bin/pytest 'tests/python/systems/test_wheel.py::test_wheel[release-wheel]'
      - uses: actions/upload-artifact@v4
        with:
          name: wheel-${{ matrix.runner }}-${{ matrix.python }}
          path: build/release-wheel/*.whl
