# shellcheck shell=bash
set -euo pipefail

sources=$1
build=$2
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
# ccache keeps its own folder, and takes this scratch folder for any earlier one.
export CCACHE_DIR=${CCACHE_DIR:-${XDG_CACHE_HOME:-$HOME/.cache}/ccache} CCACHE_BASEDIR=$scratch
export XDG_CACHE_HOME=$scratch/cache XDG_DATA_HOME=$scratch/data

model=$sources/tests/data/tiny-model
prompt='Return the number of'
continuation=$("$build/bin/deltatune" run --model "$model" --device cpu --prompt "$prompt" --generate 12)

fail() {
  echo "$*" >&2
  exit 1
}

skip() {
  echo "$*"
  exit 77
}

# Runs one of the examples, which must continue the prompt as the command line does.
expect_continuation() {
  local output
  output=$("$@" "$model" cpu "$prompt")
  [[ -n $continuation && $output == *"$continuation"* ]] || fail "$* gave '$output', not '$continuation'"
}
