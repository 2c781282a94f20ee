#!/usr/bin/env bash
# SUE-T against RoCE between two GPUs' memories, with the same switch, cables and link rate.
set -euo pipefail

suet=(--set link.rate=400Gbps)
roce=(--memory gpu --set network.topology=star --set link.delay=49.6ns --set switch.ingress_cycles=200
  --set switch.egress_cycles=50)

# Prints one column of a run's first row, by its title.
figure() {
  local title=$1
  shift
  nicsim run "$@" | awk -v title="$title" 'NR == 2 { for (i = 1; i <= NF; i++) if ($i == title) at = i } NR == 3 { print $at }'
}

line() {
  printf '%8s %8s %8s %11s %11s %13s\n' "$@"
}

line size_B load_us READ_us store_Gbps WRITE_Gbps batched_Gbps
for size in 8 64 256 1024 4096 65536 1048576; do
  messages=$((size > 2048 ? 67108864 / size : 32768))
  line "$size" \
    "$(figure t_typical_us suet load_lat -s "$size" -n 10 "${suet[@]}")" \
    "$(figure t_typical_us roce400 read_lat -s "$size" -n 10 "${roce[@]}")" \
    "$(figure bw_avg_Gbps suet store_bw -s "$size" "${suet[@]}")" \
    "$(figure bw_avg_Gbps roce400 write_bw -s "$size" -n "$messages" "${roce[@]}")" \
    "$(figure bw_avg_Gbps roce400 write_bw -s "$size" -n "$((messages / 2))" -q 8 --threads 8 -l 8 "${roce[@]}")"
done
