#!/usr/bin/env bash
# Where a loss is repaired: on its link by LLR, or end to end by RODL. Stores of 256 B come at 400 Gb/s.
set -euo pipefail

row() {
  local name=$1 errors=$2
  shift 2
  if [[ $errors != 0 ]]; then
    set -- "$@" --fault "noise:rate=$errors"
  fi
  nicsim run suet store_bw -s 256 -n 100000 --rate 400Gbps "$@" |
    awk -v name="$name" -v errors="$errors" \
      'NR == 3 { printf "%-18s %10s %8s %9s %9s %9s %9s %9s\n", name, errors, $3, $6, $8, $9, $12, $13 }'
}

printf '%-18s %10s %8s %9s %9s %9s %9s %9s\n' repair bit_errors Gbps median_us p99_us max_us resend_kB replay_kB
for errors in 0 1e-7 1e-6; do
  row 'LLR, CBFC' "$errors" --set suet.resend=false
  row 'resending, PFC' "$errors" --set link.llr.enabled=false --set link.flow_control=pfc
  row 'resending, CBFC' "$errors" --set link.llr.enabled=false
done
