#!/usr/bin/env bash
# Goodput in Gb/s against the loss rate p, for both kinds of recovery, beside their textbook estimates.
# Each go-back-N loss costs the N packets of one round trip; docs/guides/faults.md works N out.
set -euo pipefail

goodput() {
  nicsim run roce100 write_bw -s 1MiB -n 100 -u 3 --fault "drop:rate=$1" --set "nic.recovery=$2" | awk 'END { print $3 }'
}

printf '%6s %10s %18s %17s %6s\n' p go_back_n '(1-p)/(1+(N-1)p)' selective_repeat 1-p
for p in 0.0001 0.001 0.005 0.01 0.02; do
  awk -v p="$p" -v gbn="$(goodput "$p" go_back_n)" -v sr="$(goodput "$p" selective_repeat)" -v line=98.04 -v n=7 \
    'BEGIN { printf "%6s %10.1f %18.1f %17.1f %6.1f\n", p, gbn, line * (1 - p) / (1 + (n - 1) * p), sr, line * (1 - p) }'
done
