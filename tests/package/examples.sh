#!/usr/bin/env bash
# The C++ and C examples run, and report an error that comes out of the shared library.
# shellcheck source=tests/package/common.sh
source "$(dirname "$0")/common.sh"

for example in "$build"/bin/example_{cpp,c}; do
  expect_continuation "$example"
  status=0
  "$example" "$scratch/absent" cpu "$prompt" 2>"$scratch/errors" || status=$?
  if [[ $status != 2 ]] || ! grep -q absent "$scratch/errors"; then
    fail "$example exited with $status for a missing model"
  fi
done
