"use strict";
const element = (id) => document.getElementById(id);
const data = JSON.parse(element("data").textContent);
const canvas = element("timeline");
const pen = canvas.getContext("2d");

// An idle cause has the colour of the work that it waits for.
const colours = {
  kernel: "#1f9d63", upload: "#3d7fd9", download: "#8a63d2", copy: "#e8862e", build: "#a8763e",
  memory: "#c2308f", step: "#0f8b8d", source: "#7f8c9b", sink: "#b8a000", window: "#b8a000", mark: "#d62828",
  "no work submitted": "#c9ced6", building: "#a8763e", "waiting for an upload": "#3d7fd9",
  "waiting for host copies": "#e8862e", "waiting for a dependency": "#f2c230",
  "waiting for a slow sink": "#7d8c00", "waiting for memory": "#c2308f", "the job's tail": "#5fc4d6",
  "waiting for a download": "#8a63d2", launching: "#f09aa8", "left to faster devices": "#6b7686",
  "out of service": "#d62828",
};
const margin = 170, axisHeight = 24, titleHeight = 26, trackHeight = 22;
const length = Math.max(data.length, 1000);
const view = { from: 0, to: length };

// Running totals make a pixel's cost independent of how many slices it holds.
function unpack(series) {
  const count = series.rows.length / series.width;
  series.starts = new Float64Array(count);
  series.ends = new Float64Array(count);
  series.before = new Float64Array(count + 1);
  for (let i = 0, end = 0; i < count; ++i) {
    series.starts[i] = end + series.rows[i * series.width];
    series.ends[i] = end = series.starts[i] + series.rows[i * series.width + 1];
    series.before[i + 1] = series.before[i] + end - series.starts[i];
  }
}

// The first slice that has not ended before `time`.
function find(series, time) {
  let low = 0, high = series.ends.length;
  while (low < high) {
    const middle = (low + high) >>> 1;
    if (series.ends[middle] < time) low = middle + 1; else high = middle;
  }
  return low;
}

function filledBy(series, time) {
  const i = find(series, time);
  return series.before[i] + (i < series.starts.length ? Math.max(time - series.starts[i], 0) : 0);
}

function detailsOf(series, i) {
  const [name, label, first, count, bytes] = series.rows.slice(i * series.width + 2, (i + 1) * series.width);
  return { name: data.texts[name] ?? "idle: " + series.kind, label: data.texts[label], first, count, bytes };
}

function showTime(nanoseconds, step = nanoseconds / 100) {
  const [unit, size] = nanoseconds >= 1e9 ? ["s", 1e9] : nanoseconds >= 1e6 ? ["ms", 1e6] : ["µs", 1e3];
  const digits = Math.min(Math.max(Math.ceil(Math.log10(size / step) - 1e-9), 0), 9);
  return nanoseconds === 0 ? "0" : (nanoseconds / size).toFixed(digits) + " " + unit;
}

const plotWidth = () => Math.max(canvas.clientWidth - margin, 1);
const timeAt = (x) => view.from + ((x - margin) / plotWidth()) * (view.to - view.from);
const xAt = (time) => margin + ((time - view.from) / (view.to - view.from)) * plotWidth();

const groups = data.groups.filter((group) => group.tracks.length > 0);
const tracks = groups.flatMap((group) => group.tracks);
let height = axisHeight;
for (const group of groups) {
  group.y = height;
  height += titleHeight;
  for (const track of group.tracks) {
    track.y = height;
    height += trackHeight;
    track.series = track.series.filter((series) => series.rows.length > 0);
    track.series.forEach(unpack);
  }
}

function drawAxis() {
  const rough = ((view.to - view.from) * 110) / plotWidth();
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = power * [1, 2, 5, 10].find((factor) => factor * power >= rough);
  for (let tick = Math.ceil(view.from / step); tick * step <= view.to; ++tick) {
    const x = Math.round(xAt(tick * step));
    pen.fillStyle = "#e6e9ee";
    pen.fillRect(x, 4, 1, height);
    pen.fillStyle = "#5b6675";
    pen.fillText(showTime(tick * step, step), x + 4, 14);
  }
}

function drawTrack(track) {
  const room = trackHeight - 4, bottom = track.y + room;
  const stacked = new Float32Array(plotWidth());
  for (const series of track.series) {
    pen.fillStyle = colours[series.kind];
    let before = filledBy(series, view.from);
    for (let x = 0; x < stacked.length; ++x) {
      const from = timeAt(margin + x), to = timeAt(margin + x + 1), after = filledBy(series, to);
      const part = (room * (after - before)) / (to - from);
      before = after;
      if (series.kind === "mark" && find(series, from) < find(series, to)) {
        pen.fillRect(margin + x - 1, track.y, 3, room);
      } else if (part > 0) {
        // Alone on its track, even the briefest slice must show.
        const shown = track.series.length > 1 ? part : Math.max(part, 2);
        pen.fillRect(margin + x, bottom - stacked[x] - shown, 1, shown);
        stacked[x] += part;
      }
    }
    const first = find(series, view.from), last = Math.min(find(series, view.to) + 1, series.ends.length);
    for (let i = first; i < last && last - first < stacked.length; ++i) {
      const left = Math.max(xAt(series.starts[i]), margin), width = xAt(series.ends[i]) - left;
      if (width > 5) {
        pen.fillStyle = "#fff";
        pen.fillRect(Math.floor(left + width), track.y, 1, room);
        const details = detailsOf(series, i), text = details.label || details.name;
        if (series.width > 2 && pen.measureText(text).width < width - 8) pen.fillText(text, left + 4, bottom - 5);
      }
    }
  }
}

function draw() {
  canvas.style.height = height + "px";
  canvas.width = canvas.clientWidth * devicePixelRatio;
  canvas.height = height * devicePixelRatio;
  pen.scale(devicePixelRatio, devicePixelRatio);
  pen.font = "12px system-ui, sans-serif";
  drawAxis();
  for (const track of tracks) {
    pen.fillStyle = "#5b6675";
    pen.fillText(track.name, 12, track.y + 13, margin - 16);
    drawTrack(track);
  }
  pen.font = "bold 13px system-ui, sans-serif";
  pen.fillStyle = "#1c2430";
  for (const group of groups) pen.fillText(group.name, 0, group.y + 19);
}

function show(from, span) {
  view.from = Math.min(Math.max(from, 0), length - span);
  view.to = view.from + span;
  // The address keeps the view, so that it can be passed on.
  clearTimeout(show.pending);
  show.pending = setTimeout(() => history.replaceState(null, "", `#${Math.round(view.from)}-${Math.round(view.to)}`), 300);
  draw();
}

function zoom(factor, x) {
  const span = Math.min(Math.max((view.to - view.from) * factor, 500), length);
  show(timeAt(x) - ((x - margin) / plotWidth()) * span, span);
}

const pan = (pixels) => show(timeAt(margin + pixels), view.to - view.from);

function describe(x, y) {
  const track = tracks.find((own) => y >= own.y && y < own.y + trackHeight);
  let best = null;
  for (const series of x >= margin && track ? track.series : []) {
    const under = find(series, timeAt(x));
    for (const i of [under, under - 1]) {
      const distance = Math.max(xAt(series.starts[i]) - x, x - xAt(series.ends[i]), 0);
      if (distance < (best?.distance ?? 3)) best = { series, i, distance };
    }
  }
  if (!best) return "";
  const { name, label, first, count, bytes } = detailsOf(best.series, best.i);
  const start = best.series.starts[best.i], time = best.series.ends[best.i] - start;
  return [name, label, (time > 0 ? showTime(time) + " from " : "at ") + showTime(start, 1000),
    count > 0 && `indices ${first} to ${first + count}`,
    bytes > 0 && `${bytes.toLocaleString("en")} bytes` + (time > 0 ? `, ${(bytes / time).toPrecision(3)} GB/s` : ""),
  ].filter(Boolean).join("\n");
}

const localX = (event) => event.clientX - canvas.getBoundingClientRect().left;
let dragged = null;
canvas.onwheel = (event) => {
  // Over the names, the wheel scrolls the page.
  if (localX(event) < margin) return;
  event.preventDefault();
  zoom(1.25 ** Math.max(-4, Math.min(4, event.deltaY / (event.deltaMode ? 3 : 100))), localX(event));
  pan(event.deltaX);
};
canvas.onpointerdown = (event) => (dragged = event.clientX);
window.onpointerup = () => (dragged = null);
canvas.ondblclick = () => show(0, length);
canvas.onpointerleave = () => (element("tip").style.display = "none");
canvas.onpointermove = (event) => {
  if (dragged !== null) {
    pan(dragged - event.clientX);
    dragged = event.clientX;
  }
  const tip = element("tip");
  tip.textContent = describe(localX(event), event.clientY - canvas.getBoundingClientRect().top);
  tip.style.display = tip.textContent ? "block" : "none";
  tip.style.left = "0";
  tip.style.left = Math.min(event.clientX + 14, innerWidth - tip.offsetWidth - 20) + "px";
  tip.style.top = Math.min(event.clientY + 16, innerHeight - tip.offsetHeight - 4) + "px";
};
window.onkeydown = (event) => {
  const middle = margin + plotWidth() / 2;
  const actions = { "+": () => zoom(0.5, middle), "=": () => zoom(0.5, middle), "-": () => zoom(2, middle),
    ArrowLeft: () => pan(-100), ArrowRight: () => pan(100) };
  if (!event.ctrlKey && !event.metaKey && !event.altKey) actions[event.key]?.();
};
window.onresize = draw;

element("summary").textContent = data.summary;
element("advice").textContent = data.summary.trim().split("\n").pop();
const causes = tracks.flatMap((track) => track.series).filter((series) => series.width === 2);
element("legend").append(causes.length > 0 ? "Idle because of:  " : "");
for (const cause of new Set(causes.map((series) => series.kind))) {
  const entry = document.createElement("span"), swatch = document.createElement("i");
  swatch.style.background = colours[cause];
  entry.append(swatch, cause);
  element("legend").append(entry);
}
const [from, to] = location.hash.slice(1).split("-").map(Number);
if (to > from) show(from, Math.min(to - from, length)); else draw();
