name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-latest
    container: debian:12
    timeout-minutes: 45
    steps:
      - name: Install git, for a checkout with its history
        run: apt-get update -qq && apt-get install -y -qq --no-install-recommends ca-certificates git
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0  # One test builds the last release's examples.
      - run: git config --global --add safe.directory "$PWD"
      - run: .ci/run

  wine:
    runs-on: ubuntu-latest
    container: debian:12
    timeout-minutes: 90
    steps:
      - run: apt-get update -qq && apt-get install -y -qq --no-install-recommends ca-certificates git make
      - uses: actions/checkout@v4
      - run: make test-windows
      - uses: actions/upload-artifact@v4
        with: { name: tandem-windows, path: build/packages/*.zip }

  # These two have never run, so they do not fail the workflow.
  msvc:
    runs-on: windows-latest
    continue-on-error: true
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
      - uses: ilammy/msvc-dev-cmd@v1
      # The kernels use GCC's extensions, so this is Clang with MSVC's libraries and ABI. That has no
      # 80-bit long double or 128-bit division for the conformance cases, so an example stands in.
      - run: >
          cmake -S . -B build -G Ninja -DCMAKE_C_COMPILER=clang -DCMAKE_CXX_COMPILER=clang++
          -DTANDEM_BUILD_TOOLS=OFF
      - run: cmake --build build
      - run: >
          clang++ -std=c++20 -fms-runtime-lib=dll -Iapi/include -Icommon/include examples/digit.cpp
          build/tandem.lib -o build/bin/digit.exe
      - run: build/bin/digit.exe examples/data/digits.onnx

  macos:
    runs-on: macos-latest
    continue-on-error: true
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
      - run: brew install ninja libpng jpeg-turbo
      - run: cmake -S . -B build -G Ninja -DTANDEM_BUILD_TESTS=ON -DCMAKE_FIND_FRAMEWORK=LAST
      - run: cmake --build build
      - run: ctest --test-dir build --output-on-failure
