// The window browser. A fixation is [x, y, z, duration, u, v]: canonical metres, seconds, and image lengths.
"use strict";
const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const SIDE = 672;
const view = { yaw: 0.7, pitch: 0.45, turning: !matchMedia("(prefers-reduced-motion)").matches };
const dot = (a, b) => a[0] * b[0] + a[1] * b[1] + a[2] * b[2];
const cross = (a, b) => [a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]];
const unit = (a) => a.map((value) => value / (Math.hypot(...a) || 1));
const metres = (values) => values.map((value) => value.toFixed(2)).join(", ") + " m";
let shown, forecast;

function line(pen, points, colour, width, alpha = 1) {
  Object.assign(pen, { strokeStyle: colour, lineWidth: width, globalAlpha: alpha });
  pen.beginPath();
  points.forEach((point) => pen.lineTo(...point));
  pen.stroke();
  pen.globalAlpha = 1;
}

function drawPaths(pen, place) {
  const now = shown.observed.at(-1);
  (forecast.alternatives ?? []).forEach((path, k) =>
    line(pen, [now, ...path].map(place), data.colours.forecast, 1.5, Math.min(0.25 + 2 * forecast.probabilities[k], 1)));
  for (const [name, path] of [["observed", shown.observed], ["truth", shown.truth], ["forecast", forecast.path]]) {
    line(pen, (name === "observed" ? path : [now, ...path]).map(place), data.colours[name], 3);
    for (const fixation of path) {
      Object.assign(pen, { fillStyle: data.colours[name] + "b0", strokeStyle: "#000", lineWidth: 1 });
      pen.beginPath();
      pen.arc(...place(fixation), 3 + 16 * Math.sqrt(Math.min(fixation[3], 2)), 0, 2 * Math.PI);
      pen.fill();
      pen.stroke();
    }
  }
}

async function drawFrame() {
  const pen = byId("frame").getContext("2d"), wanted = shown, image = new Image();
  if (shown.image) {
    image.src = "data:image/jpeg;base64," + shown.image;
    await image.decode();
    if (wanted !== shown) return;
  }
  pen.clearRect(0, 0, SIDE, SIDE);
  if (shown.image) pen.drawImage(image, 0, 0, SIDE, SIDE);
  else for (const cut of [[[0, 0.5], [1, 0.5]], [[0.5, 0], [0.5, 1]]]) line(pen, cut.map((p) => p.map((v) => v * SIDE)), "#555", 1);
  drawPaths(pen, (fixation) => [fixation[4] * SIDE, fixation[5] * SIDE]);
}

function drawSpace() {
  const pen = byId("space").getContext("2d");
  const right = unit(cross([0, 0, 1], shown.up)), ahead = cross(shown.up, right);
  const level = (point) => [dot(point, right), dot(point, shown.up), dot(point, ahead)];
  const points = [[0, 0, 0], ...shown.observed, ...shown.truth, ...forecast.path, ...(forecast.alternatives ?? []).flat()].map(level);
  const [low, high] = [Math.min, Math.max].map((end) => [0, 1, 2].map((axis) => end(...points.map((point) => point[axis]))));
  const centre = low.map((value, axis) => (value + high[axis]) / 2);
  const reach = Math.max(Math.hypot(...high.map((value, axis) => value - centre[axis])), 0.3);
  const screen = (point) => {
    const [x, y, z] = point.map((value, axis) => (value - centre[axis]) / reach * SIDE * 0.46);
    const depth = z * Math.cos(view.yaw) + x * Math.sin(view.yaw);
    return [SIDE / 2 + x * Math.cos(view.yaw) - z * Math.sin(view.yaw), SIDE / 2 - y * Math.cos(view.pitch) - depth * Math.sin(view.pitch)];
  };
  const place = (point) => screen(level(point));

  pen.clearRect(0, 0, SIDE, SIDE);
  const cell = 2 ** Math.round(Math.log2(reach / 3));
  for (let step = -4; step <= 4; step++) {
    const at = (a, b) => screen([centre[0] + a * cell, low[1], centre[2] + b * cell]);
    line(pen, [at(step, -4), at(step, 4)], "#3d444f", 1);
    line(pen, [at(-4, step), at(4, step)], "#3d444f", 1);
  }
  const corners = [[-1, -1], [1, -1], [1, 1], [-1, 1], [-1, -1]].map(([x, y]) => place([x, y, 1.4].map((value) => value * reach / 14)));
  line(pen, corners, "#ddd", 1.5);
  corners.forEach((corner) => line(pen, [place([0, 0, 0]), corner], "#ddd", 1.5));
  drawPaths(pen, place);
  Object.assign(pen, { fillStyle: "#ccc", font: "18px system-ui" });
  pen.fillText(`The pyramid is the head. Grid: ${cell} m, level`, 14, SIDE - 14);
}

function show() {
  shown = data.windows[byId("window").value];
  forecast = shown.forecasts[byId("method").value];
  const errors = shown.truth.map((point, step) => Math.hypot(...[0, 1, 2].map((axis) => point[axis] - forecast.path[step][axis])));
  byId("caption").textContent = `${shown.title}. EUC ${(errors.reduce((a, b) => a + b) / errors.length).toFixed(2)} m.` +
    (forecast.radii ? ` Region semi-axes (x, y, z): ${metres(forecast.radii[0])} at the first step, ${metres(forecast.radii.at(-1))} at the last.` : "") +
    (shown.image ? "" : " There is no image: the left view spans 128 degrees about the head's direction.");
  drawFrame();
  drawSpace();
}

function chooseMethod() {
  const picks = data.picks[byId("method").value];
  byId("window").replaceChildren(...["typical", "best", "worst"].flatMap((kind) =>
    picks[kind].map((number, rank) => new Option(`${kind} ${rank + 1}`, number))));
  show();
}

byId("method").append(...data.methods.map((name) => new Option(name, name, false, name === data.first)));
byId("method").onchange = chooseMethod;
byId("window").onchange = show;
byId("space").onpointermove = (event) => {
  if (!event.buttons) return;
  Object.assign(view, { turning: false, yaw: view.yaw + event.movementX / 120, pitch: Math.max(-1.5, Math.min(1.5, view.pitch + event.movementY / 120)) });
  drawSpace();
};
chooseMethod();
setInterval(() => { if (view.turning) { view.yaw += 0.012; drawSpace(); } }, 50);
