// What the page shows of one run.

function labelOf(row) {
  return [row.name, `${shown(row.size_B)} B`].filter(Boolean).join(', ');
}

function addLimit(parent, run) {
  const choices = add(parent, 'p');
  const content = add(parent, 'div');
  const draw = () => {
    const row = run.results[choice?.selectedIndex ?? 0];
    empty(content);
    const remedies = row.relieved_by.length ? ` To relieve it, change ${row.relieved_by.join(', ')}.` : '';
    const limit = row.breakdown_ns && !row.resource ? `The longest stage is ${row.bottleneck}.` :
        `The limit is ${row.bottleneck}${row.resource && row.resource !== row.bottleneck ? ` (${row.resource})` : ''}.`;
    add(content, 'p', limit + remedies);
    // A stored run may have no details.
    if (run.storage) addDiagram(content, run, row);
  };
  const choice = run.results.length > 1 ? addChoice(choices, 'Row', run.results.map(labelOf), run.results.length - 1, draw) : null;
  draw();
}

function addLatencies(charts, rows) {
  const staged = rows.filter((row) => row.breakdown_ns);
  if (staged.length > 0) {
    const bars = staged.flatMap((row) => [[labelOf(row), row.breakdown_ns], ['slowest 1 %', row.slowest_breakdown_ns]]
        .slice(0, staged.length > 4 ? 1 : 2));
    addStages(charts, 'Latency by stage', bars.map(([label]) => label), bars.map(([, times]) => times));
  }
  const datasets = rows.filter((row) => row.percentiles_us?.length > 0).map((row, index) => ({
    label: labelOf(row), data: row.percentiles_us.map((x, y) => ({x, y})), showLine: true, pointRadius: 0, ...coloured(index),
  }));
  if (datasets.length > 0) {
    const isWide = datasets.length > 4;
    addChart(charts, 'Latency distribution', {
      type: 'scatter',
      data: {datasets},
      options: {scales: {x: axis('us', isWide ? {type: 'logarithmic'} : {min: 0}), y: axis('% of samples at or below', {min: 0, max: 100})}},
    });
  }
}

// A chart for each node, of the five queues that came nearest to full.
function addQueues(charts, run) {
  const fill = ([, gauge]) => gauge.p99 / gauge.capacity;
  const queues = Object.entries(run.storage ?? {}).filter(([name, gauge]) =>
    gauge.bits > 0 && gauge.peak > 0 && !/entries|walk_caches|cache|contexts\.(qps|regions)/.test(name));
  for (const node of ['node0', 'node1']) {
    const datasets = queues.filter(([name]) => name.startsWith(node + '.')).sort((a, b) => fill(b) - fill(a)).slice(0, 5)
        .map(([name, gauge], index) => ({
          label: name.slice(node.length + 1), showLine: true, pointRadius: 0, borderWidth: 1.5, ...coloured(index),
          data: gauge.timeline.map((level, step) =>
            ({x: (run.timeline_ns.begin + step * run.timeline_ns.step) / 1000, y: 100 * level / gauge.capacity})),
        }));
    if (datasets.length === 0) continue;
    addChart(charts, `The fullest queues of ${node}`, {
      type: 'scatter',
      data: {datasets},
      options: {scales: {x: axis('simulated time in us', {bounds: 'data', ticks: {includeBounds: false}}), y: axis('% of capacity, at most', {min: 0})}},
    });
  }
}

function addRun(parent, run) {
  if (run.error) add(parent, 'pre', [run.error, ...run.waits].join('\n'), 'failure');
  run.warnings.forEach((warning) => add(parent, 'p', warning, 'failure'));
  if (run.output) add(parent, 'pre', run.output.join('\n'));
  if (run.results.length > 0) addLimit(parent, run);
  const charts = add(parent, 'div', undefined, 'charts');
  addLatencies(charts, run.results);
  addQueues(charts, run);
  addFolded(parent, `Queues and caches: ${shown(run.on_chip_bits)} bits on one ${endpointOf(run).toUpperCase()}`,
      ['name', 'unit', 'capacity', 'bits', 'peak', '99th percentile'],
      Object.entries(run.storage ?? {}).filter(([, gauge]) => gauge.bits > 0).sort()
          .map(([name, gauge]) => [name, gauge.unit, gauge.capacity, gauge.bits, gauge.peak, gauge.p99]));
  addFolded(parent, 'Configuration', ['key', 'value'], [['platform', run.platform], ['workload', run.workload], ['seed', String(run.seed)],
    ...run.faults.map((fault) => ['--fault', fault]), ...Object.entries(run.options).map(([key, value]) => ['--' + key, value]),
    ...Object.entries(run.config)]);
  if (run.counters) addFolded(parent, 'Counters that are not 0', ['counter', 'value'], Object.entries(run.counters).filter(([, value]) => value > 0));
}
