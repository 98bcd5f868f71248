#!/usr/bin/env bash
# A CI step for a SYCL library. Copy it, and set the limits to your own.
#
#   ci.sh NEW OLD [JOB...]    NEW is this build, and OLD that of the branch to merge into
#
# Only the jobs need a device. Every part runs even if an earlier one fails, and the reports land
# in $REPORTS.
set -euo pipefail
offload=${OFFLOAD:-offload}
reports=${REPORTS:-reports}
new=${1:?usage: ci.sh NEW OLD [JOB...]}
old=${2:?usage: ci.sh NEW OLD [JOB...]}
shift 2
mkdir -p "$reports"

status=0
part() { "$offload" "$@" || status=$(($? > status ? $? : status)); }

part check "$new" --deny-aspect fp64 --max-size "${MAX_SIZE:-100MiB}" --junit "$reports/check.xml"

part diff "$old" "$new" --max-growth "${MAX_GROWTH:-5%}" --markdown >"$reports/diff.md"
cat "$reports/diff.md"

if (($#)); then
  part run "$@" --timeout 60 --junit "$reports/run.xml"
fi
exit "$status"
