name: CI

on:
  push:
    branches: [main]
  pull_request:
  schedule:
    - cron: "17 2 * * *"
  workflow_dispatch:

permissions:
  contents: read

env:
  CCACHE_MAXSIZE: 500M
  CCACHE_COMPILERCHECK: content # Each run installs the compiler anew.

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

jobs:
  checks:
    name: Tests and linters
    runs-on: ubuntu-24.04
    container: debian:12
    timeout-minutes: 120
    steps:
      - name: Install git, so that the checkout is a repository, and zstd for the cache
        run: apt-get update -qq && apt-get install -qqy --no-install-recommends ca-certificates git zstd
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - run: git config --global --add safe.directory "$GITHUB_WORKSPACE"
      - uses: actions/cache@v4
        with:
          path: build/cache
          key: checks-${{ github.sha }}
          restore-keys: checks-
      - name: Run the checks, and at night or on request all of them
        env:
          CHECKS: ${{ (github.event_name == 'schedule' || github.event_name == 'workflow_dispatch') && 'ci/full' || '.ci/run' }}
        run: CCACHE_DIR=$PWD/build/cache/ccache "$CHECKS"
      - name: Drop the kernels that no run has used for two days
        run: find build/cache -type f -mtime +1 -not -path '*/ccache/*' -delete

  compile:
    name: Compile with CUDA ${{ matrix.cuda }}
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    strategy:
      fail-fast: false
      matrix:
        include:
          - { cuda: "12.9", generations: "60,61,70,75,80,86,89,90,100,120" }
          - { cuda: "13.0", generations: "75,80,86,89,90,100,120" }
    env:
      DELTATUNE_CUDA: ${{ matrix.cuda }}
      GENERATIONS: ${{ matrix.generations }}
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/cache@v4
        with:
          path: ~/.cache/ccache
          key: compile-${{ matrix.cuda }}-${{ github.sha }}
          restore-keys: compile-${{ matrix.cuda }}-
      - run: ci/build
      - run: build/bin/deltatune build --arch "$GENERATIONS" --out build/bundle
