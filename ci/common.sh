# shellcheck shell=bash
# Sourced by the scripts beside it, which then run from the repository's root.
set -euo pipefail
invoked_from=$PWD
cd "$(dirname "${BASH_SOURCE[0]}")/.."
export CCACHE_BASEDIR=$PWD # So that build folders with the same flags share what is compiled.

step() { printf '\n==> %s\n' "$*" >&2; }

# fail EXIT_CODE MESSAGE
fail() {
  echo "error: $2" >&2
  exit "$1"
}

# A path from the command line, made absolute.
given_path() { (cd "$invoked_from" && realpath -m -- "$1"); }

# A compiler can take over a gigabyte.
build_jobs() {
  local room
  room=$(awk '/^MemAvailable/ { print int($2 / 1.5e6) + 1 }' /proc/meminfo)
  echo "${CMAKE_BUILD_PARALLEL_LEVEL:-$((room < $(nproc) ? room : $(nproc)))}"
}

# With two NVRTCs, all generations' kernels can outgrow the cache's usual limit, and would then evict each other.
keep_all_kernels() { export DELTATUNE_CACHE_MIB=${DELTATUNE_CACHE_MIB:-4096}; }

# use_programs [FOLDER] puts the programs on the PATH: those that ci/pack left in FOLDER, or a fresh build's.
use_programs() {
  if [[ -n ${1:-} ]]; then
    programs=$(given_path "$1")/bin
    [[ -x $programs/deltatune ]] || fail 2 "$1 has no bin/deltatune; make it with ci/pack"
    export LD_LIBRARY_PATH=$programs/../lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}
  else
    ci/build default "${@:2}"
    programs=$PWD/build/bin
  fi
  PATH=$programs:$PATH
}

has_gpu() {
  local cards
  cards=$(deltatune devices --json) || exit
  [[ $cards == *'{'* ]]
}

# gpu_tests FOLDER prints the test programs there that have a test for a card.
gpu_tests() {
  local program names
  for program in "$1"/*_test; do
    names=$("$program" --gtest_filter='*Gpu*' --gtest_list_tests) || exit
    if [[ $names == *Gpu* ]]; then echo "$program"; fi
  done
}

# timed NAME COMMAND... runs it, and adds a line to the table that report_times prints.
step_times=()
timed() {
  local began=$SECONDS
  step "$1"
  "${@:2}"
  step_times+=("$(printf '%5d s  %s' $((SECONDS - began)) "$1")")
}

report_times() {
  step "All checks passed in $((SECONDS / 60)) min $((SECONDS % 60)) s"
  printf '%s\n' "${step_times[@]}" >&2
}
