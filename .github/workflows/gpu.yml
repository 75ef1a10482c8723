name: GPU matrix

# No pull request starts this workflow, so code from a fork never reaches the self-hosted runners through it.
on:
  push:
    branches: [main]
  workflow_dispatch:

permissions:
  contents: read

concurrency: ${{ github.workflow }}-${{ github.ref }}

jobs:
  gpu:
    # GPU_RUNNERS is a repository variable that lists the runners' labels, such as ["sm_61", "sm_86", "sm_90"].
    if: vars.GPU_RUNNERS != ''
    name: ${{ matrix.generation }}
    runs-on: [self-hosted, "${{ matrix.generation }}"]
    timeout-minutes: 60
    strategy:
      fail-fast: false
      matrix:
        generation: ${{ fromJSON(vars.GPU_RUNNERS) }}
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
          clean: false # Keeps .deps and the build between jobs.
      - run: ci/gpu --out "$RUNNER_TEMP/results/$GENERATION"
        env:
          GENERATION: ${{ matrix.generation }}
      - uses: actions/upload-artifact@v4
        with:
          name: results-${{ matrix.generation }}
          path: ${{ runner.temp }}/results
          if-no-files-found: error

  compare:
    name: Compare the generations
    needs: gpu
    if: ${{ !cancelled() && needs.gpu.result != 'skipped' }}
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/download-artifact@v5
        with:
          pattern: results-*
          merge-multiple: true
          path: results
      - run: ci/build default deltatune_cli
      - name: Compare, oldest generation first
        run: |
          mapfile -t results < <(printf '%s\n' results/*/result.json | sort --version-sort)
          build/bin/deltatune compare "${results[@]}" --markdown summary.md --html report.html
          cat summary.md >>"$GITHUB_STEP_SUMMARY"
      - uses: actions/upload-artifact@v4
        with:
          name: report
          path: report.html
