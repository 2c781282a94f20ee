'use strict';
// The parts that the page is made of. Text goes in as text nodes, and never as markup.

const kColours = ['#1f6fb2', '#e08214', '#2e9b5f', '#c0392b', '#7b5cb8', '#8c6239', '#d165a6', '#64717d', '#a3a81b'];
const kMeasures = ['bw_avg_Gbps', 'msg_rate_Mpps', 't_typical_us', 't_avg_us', 't_p99_us', 't_min_us', 't_max_us',
  'fairness', 'slowdown_typical', 'slowdown_avg', 'slowdown_p99',
                   't_jitter_us'];

Chart.defaults.animation = false;
Chart.defaults.maintainAspectRatio = false;
Chart.defaults.plugins.legend.labels.boxWidth = 12;

function add(parent, tag, text, className) {
  const element = parent.appendChild(document.createElement(tag));
  if (text !== undefined) element.textContent = text;
  if (className) element.className = className;
  return element;
}

function shown(value) {
  if (typeof value !== 'number') return value ?? '';
  return Number.isInteger(value) ? value.toLocaleString('en') : String(Number(value.toPrecision(5)));
}

function addTable(parent, titles, rows) {
  const table = add(add(parent, 'div', undefined, 'scroll'), 'table');
  const classOf = (column) => (rows.some((row) => typeof row[column] === 'number') ? 'number' : '');
  const classes = titles.map((title, column) => classOf(column));
  const head = add(table, 'tr');
  titles.forEach((title, column) => add(head, 'th', title, classes[column]));
  for (const row of rows) {
    const line = add(table, 'tr');
    row.forEach((value, column) => add(line, 'td', shown(value), classes[column]));
  }
}

function addFolded(parent, title, titles, rows) {
  const details = add(parent, 'details');
  add(details, 'summary', title);
  addTable(details, titles, rows);
}

function addChart(parent, title, config) {
  const figure = add(parent, 'div');
  add(figure, 'h3', title);
  return new Chart(add(add(figure, 'div', undefined, 'plot'), 'canvas'), config);
}

function addChoice(parent, title, choices, selected, onChange) {
  const select = add(add(parent, 'label', title + ' '), 'select');
  choices.forEach((choice) => add(select, 'option', choice));
  select.selectedIndex = selected;
  select.addEventListener('change', onChange);
  return select;
}

function empty(element) {
  element.querySelectorAll('canvas').forEach((canvas) => Chart.getChart(canvas).destroy());
  element.replaceChildren();
}

const axis = (text, more) => ({title: {display: true, text}, ...more});
const coloured = (index) => ({borderColor: kColours[index % kColours.length], backgroundColor: kColours[index % kColours.length]});
const unique = (values) => [...new Set(values)];

// From pale yellow at 0 to red at 1.
const heat = (share) => `hsl(${55 - 50 * share}, 85%, ${92 - 34 * share}%)`;

function addStages(parent, title, labels, breakdowns) {
  const datasets = Object.keys(breakdowns[0]).map((stage, index) => ({
    label: stage, data: breakdowns.map((times) => times[stage]), maxBarThickness: 36, ...coloured(index),
  }));
  addChart(parent, title, {
    type: 'bar',
    data: {labels, datasets},
    options: {indexAxis: 'y', scales: {x: axis('ns', {stacked: true}), y: {stacked: true}}},
  });
}
