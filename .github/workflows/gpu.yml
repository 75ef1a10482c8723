name: GPU matrix

# No pull request starts this workflow, so code from a fork never reaches the self-hosted runners through it.
on:
  push:
    branches: [main]
  workflow_dispatch:
    inputs:
      accept:
        description: Pass, and hold later commits to these results
        type: boolean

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
      - run: ci/gpu --model "$MODEL" --script "$SCRIPT" --out "$RUNNER_TEMP/results/$GENERATION"
        env:
          GENERATION: ${{ matrix.generation }}
          MODEL: ${{ vars.GPU_MODEL || '0.8B' }}
          SCRIPT: ${{ vars.GPU_SCRIPT }} # Your own tuning script, such as examples/tune_in_ci.py.
      - if: ${{ !cancelled() }} # So that the gate can say which rows failed.
        uses: actions/upload-artifact@v4
        with:
          name: results-${{ matrix.generation }}
          path: ${{ runner.temp }}/results
          if-no-files-found: error

  compare:
    name: Judge each card, and compare the generations
    needs: gpu
    if: ${{ !cancelled() && needs.gpu.result != 'skipped' }}
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    permissions:
      actions: read
      contents: read
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/download-artifact@v5
        with:
          pattern: results-*
          merge-multiple: true
          path: results
      - name: Fetch the history that main kept last
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          run=$(gh api "repos/$GITHUB_REPOSITORY/actions/artifacts?name=baselines" --jq '
            [.artifacts[] | select(.expired | not) | .workflow_run
              | select(.head_branch == "main" and .head_repository_id == .repository_id) | .id] | max // empty')
          if [[ -n $run ]]; then gh run download "$run" --name baselines --dir baselines; fi
      - id: gate
        run: ci/gate ${{ inputs.accept && '--accept' || '' }} results baselines report
      - if: ${{ !cancelled() && hashFiles('report/summary.md') != '' }}
        run: cat report/summary.md >>"$GITHUB_STEP_SUMMARY"
      - if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v4
        with:
          name: report
          path: report
      - name: Keep the history
        if: ${{ !cancelled() && steps.gate.outcome != 'skipped' && github.ref == 'refs/heads/main' }}
        uses: actions/upload-artifact@v4
        with:
          name: baselines
          path: baselines
          overwrite: true
