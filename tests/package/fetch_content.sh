#!/usr/bin/env bash
# An outside app builds the last commit from a git URL.
# shellcheck source=tests/package/common.sh
source "$(dirname "$0")/common.sh"

[[ -e $sources/.git ]] || skip "$sources is not a git checkout"
commit=$(git -C "$sources" rev-parse HEAD)
cmake -S "$sources/tests/package/fetching_app" -B "$scratch/app" -DURL="file://$sources" -DCOMMIT="$commit"
cmake --build "$scratch/app" --target app --parallel "$(nproc)"
expect_continuation "$scratch/app/app"
