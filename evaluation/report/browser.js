// The window browser. The address holds the controls' state, and the views are always drawn from the controls.
// A fixation is [x, y, z, duration, u, v, inView]: canonical metres, seconds, image lengths, and 1 or 0.
"use strict";
const SIDE = 600; // of each view
const HEAD = [0, 0, 0];
const byId = (id) => document.getElementById(id);
const windows = JSON.parse(byId("data").textContent);
const controls = byId("controls");
const checkboxes = [...controls.querySelectorAll("input")];
const turn = { yaw: 0.7, pitch: 0.45 };

const dot = (a, b) => a[0] * b[0] + a[1] * b[1] + a[2] * b[2];
const cross = (a, b) => [a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]];
const unit = (a) => a.map((value) => value / (Math.hypot(...a) || 1));
const inView = (fixation) => fixation[6] === 1;
const chosenWindow = () => windows[byId("window").selectedIndex];

// The paths that are switched on. Each line starts at the last observed fixation.
function chosenPaths() {
  const shown = chosenWindow();
  const start = shown.observed.at(-1);
  const paths = [
    { name: "observed", colour: "white", start: shown.observed[0], path: shown.observed, alternatives: [] },
    { name: "truth", colour: "black", start, path: shown.truth, alternatives: [] },
  ];
  for (const box of checkboxes.filter((box) => box.name === "method" && box.checked)) {
    const forecast = shown.forecasts[box.value];
    const alternatives = byId("alternatives")?.checked ? forecast.alternatives : [];
    paths.push({ ...forecast, name: box.value, colour: box.dataset.colour, start, alternatives });
  }
  return paths;
}

function line(points, colour, width, opacity = 1) {
  return `<polyline points="${points.join(" ")}" stroke="${colour}" stroke-width="${width}" opacity="${opacity}"/>`;
}

function circle([x, y], duration) {
  return `<circle cx="${x}" cy="${y}" r="${4 + 14 * Math.sqrt(Math.min(Math.max(duration, 0), 2))}"/>`;
}

function outsideMark([x, y]) {
  const plus = "M-3-11h6v8h8v6h-8v8h-6v-8h-8v-6h8z";
  return `<path class="outside" d="${plus}" transform="translate(${x} ${y}) rotate(45)"/>`;
}

// `place` puts a fixation in the view, and `mark` draws it there.
function drawPath({ name, colour, start, path, alternatives }, place, mark) {
  const edge = colour === "white" ? "black" : "white";
  const points = (fixations) => [start, ...fixations].map(place);
  const thin = alternatives.map((other) => line(points(other.path), colour, 1.5, 0.3 + 2 * other.probability));
  const main = [line(points(path), edge, 5), line(points(path), colour, 3)];
  return `<g data-name="${name}" fill="${colour}" stroke="${edge}">${[...thin, ...main, ...path.map(mark)].join("")}</g>`;
}

function drawFrame() {
  const { image } = chosenWindow();
  const middle = SIDE / 2;
  const background = image
    ? `<image href="data:image/jpeg;base64,${image}" width="${SIDE}" height="${SIDE}"/>`
    : line([[0, middle], [SIDE, middle]], "#aab", 1) + line([[middle, 0], [middle, SIDE]], "#aab", 1);
  const place = (fixation) => [fixation[4] * SIDE, fixation[5] * SIDE];
  const mark = (fixation) => (inView(fixation) ? circle(place(fixation), fixation[3]) : outsideMark(place(fixation)));
  byId("frame").innerHTML = background + chosenPaths().map((path) => drawPath(path, place, mark)).join("");
}

// From metres about the view's centre (right, up, ahead) to the screen.
function project([x, y, z], reach) {
  const scale = (0.46 * SIDE) / reach;
  const across = x * Math.cos(turn.yaw) - z * Math.sin(turn.yaw);
  const depth = z * Math.cos(turn.yaw) + x * Math.sin(turn.yaw);
  const height = y * Math.cos(turn.pitch) + depth * Math.sin(turn.pitch);
  return [SIDE / 2 + across * scale, SIDE / 2 - height * scale];
}

// Fits the points into the 3D view, with the world level. `floor` takes metres right and ahead, under the lowest point.
function fitSpace(points, up) {
  const right = unit(cross([0, 0, 1], up));
  const levelAxes = [right, up, cross(up, right)];
  const low = levelAxes.map((axis) => Math.min(...points.map((point) => dot(point, axis))));
  const high = levelAxes.map((axis) => Math.max(...points.map((point) => dot(point, axis))));
  const half = low.map((value, index) => (high[index] - value) / 2);
  const reach = Math.max(Math.hypot(...half), 0.3);
  const centred = (point) => levelAxes.map((axis, index) => dot(point, axis) - low[index] - half[index]);
  const place = (point) => project(centred(point), reach);
  const floor = (x, z) => project([x, -half[1], z], reach);
  return { reach, place, floor };
}

function drawGrid(floor, cell) {
  const edge = 4 * cell;
  const lines = [];
  for (let offset = -edge; offset <= edge; offset += cell) {
    lines.push([floor(offset, -edge), floor(offset, edge)], [floor(-edge, offset), floor(edge, offset)]);
  }
  return lines.map((ends) => line(ends, "#bcc3cc", 1));
}

function drawHead(place, size) {
  const square = [[-1, -1], [1, -1], [1, 1], [-1, 1], [-1, -1]];
  const corners = square.map(([x, y]) => place([x * size, y * size, 1.4 * size]));
  const edges = corners.map((corner) => [place(HEAD), corner]);
  return [corners, ...edges].map((points) => line(points, "#333", 1.5));
}

function drawSpace() {
  const paths = chosenPaths();
  const withAlternatives = paths.flatMap((main) => [main, ...main.alternatives]);
  const fixations = withAlternatives.flatMap(({ path }) => path);
  const { reach, place, floor } = fitSpace([HEAD, ...fixations], chosenWindow().up);
  const cell = 2 ** Math.round(Math.log2(reach / 3));
  const mark = (fixation) => circle(place(fixation), fixation[3]);
  byId("space").innerHTML = [
    ...drawGrid(floor, cell),
    ...drawHead(place, reach / 14),
    ...paths.map((path) => drawPath(path, place, mark)),
    `<text x="14" y="${SIDE - 14}">The pyramid is the head. The grid is level, with ${cell} m cells.</text>`,
  ].join("");
}

function describe({ name, path, text }) {
  const outside = path.filter((fixation) => !inView(fixation)).length;
  const words = [text, outside && `${outside} of ${path.length} fixations are outside the view.`].filter(Boolean);
  if (!words.length) return [];
  const item = document.createElement("li");
  item.textContent = `${name}: ${words.join(" ")}`;
  return [item];
}

function draw() {
  byId("caption").textContent = chosenWindow().caption;
  byId("errors").replaceChildren(...chosenPaths().flatMap(describe));
  drawFrame();
  drawSpace();
}

function followAddress() {
  const query = new URLSearchParams(location.search);
  controls.reset();
  if (windows.some(({ id }) => id === query.get("window"))) {
    byId("window").value = query.get("window");
    for (const box of checkboxes) box.checked = query.getAll(box.name).includes(box.value);
  }
  draw();
}

function turnBy(yaw, pitch) {
  turn.yaw += yaw;
  turn.pitch = Math.max(-1.5, Math.min(1.5, turn.pitch + pitch));
  drawSpace();
}

controls.addEventListener("change", () => {
  draw();
  history.pushState(null, "", `?${new URLSearchParams(new FormData(controls))}#browser`);
});
controls.addEventListener("submit", (event) => event.preventDefault());
byId("space").addEventListener("pointerdown", (event) => byId("space").setPointerCapture(event.pointerId));
byId("space").addEventListener("pointermove", (event) => {
  if (event.buttons) turnBy(event.movementX / 120, event.movementY / 120);
});
byId("space").addEventListener("keydown", (event) => {
  const step = { ArrowLeft: [-0.1, 0], ArrowRight: [0.1, 0], ArrowUp: [0, -0.1], ArrowDown: [0, 0.1] }[event.key];
  if (!step || event.altKey) return;
  event.preventDefault();
  turnBy(...step);
});
addEventListener("popstate", followAddress);
addEventListener("pageshow", followAddress);
followAddress();
