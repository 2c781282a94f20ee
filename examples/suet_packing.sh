#!/usr/bin/env bash
# What stores of three sizes get from one command a packet, and from up to sixteen.
set -euo pipefail

printf '%6s %8s %7s %16s %15s\n' size_B commands Gbps frame_efficiency wire_efficiency
for size in 32 256 1024; do
  for commands in 1 16; do
    nicsim run suet store_bw -s "$size" --set "suet.commands=$commands" |
      awk -v commands="$commands" 'NR == 3 { printf "%6s %8s %7s %16s %15s\n", $1, commands, $3, $5, $6 }'
  done
done
