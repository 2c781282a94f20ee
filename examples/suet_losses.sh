#!/usr/bin/env bash
# Where a loss is repaired: on its link by LLR, or end to end by RODL. Stores of 256 B come at 400 Gb/s.
set -euo pipefail

line() {
  printf '%-24s %10s %7s %9s %9s %9s %9s %9s\n' "$@"
}

row() {
  local name=$1 errors=$2 stores=$3 rate median p99 longest resend replay
  shift 3
  read -r _ _ rate _ _ median _ p99 longest _ _ resend replay _ < <(
    nicsim run suet store_bw -s 256 -n "$stores" --rate 400Gbps --fault "noise:rate=$errors" "$@" | tail -n +3
  )
  line "$name" "$errors" "$rate" "$median" "$p99" "$longest" "$resend" "$replay"
}

resending=(--set link.llr.enabled=false --set link.flow_control=pfc)
line repair bit_errors Gbps median_us p99_us max_us resend_kB replay_kB
# A timeout is rare at the lower rate, so it takes many stores to show the tail.
row LLR 1e-7 2000000 --set suet.resend=false
row resending 1e-7 2000000 "${resending[@]}"
row LLR 1e-6 100000 --set suet.resend=false
row resending 1e-6 100000 "${resending[@]}"
row 'resending, timeout 3us' 1e-6 100000 "${resending[@]}" --set suet.timeout=3us
row 'resending, CBFC' 1e-6 100000 --set link.llr.enabled=false
