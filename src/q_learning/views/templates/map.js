// The map, its slider and its switch. frames.py writes the data.
// A "square" is a place on the canvas; a "slot" is a row of the tables, for a square that acts.
const element = (id) => document.getElementById(id);
const data = JSON.parse(element("map-data").textContent);
const unpack = (text, Type) =>
  text && new Type(Uint8Array.from(atob(text), (letter) => letter.charCodeAt(0)).buffer);

const [rows, columns] = data.shape;
const cells = unpack(data.cells, Uint32Array);
const [kinds, acting, marks, optimal] = ["kinds", "acting", "marks", "optimal"].map((name) =>
  unpack(data[name], Uint8Array),
);
const [q, exact, visits] = ["q", "exact", "visits"].map((name) => unpack(data[name], Float32Array));
let slotCount = 0;
const slots = Array.from(acting, (acts) => (acts ? slotCount++ : -1));

const MOVES = { ArrowUp: [-1, 0], ArrowRight: [0, 1], ArrowDown: [1, 0], ArrowLeft: [0, -1] };
const WRONG = 16, HAZARD = 2;
const canvas = element("grid"), slider = element("slider"), pen = canvas.getContext("2d");
let picked = data.letters.indexOf("S"), size = 1, timer = null;

// Each measure takes a position in the stack of frames: frame * slotCount + slot.
const row = (table, at) => Array.from(table.subarray(4 * at, 4 * at + 4));
const value = (at) => Math.max(...row(q, at));
function error(at) {
  const truth = row(exact, at % slotCount);
  return Math.max(...row(q, at).map((x, a) => (isFinite(truth[a]) ? Math.abs(x - truth[a]) : 0)));
}
function largest(measure) {
  let most = 0;
  for (let at = 0; at < marks.length; at++) most = Math.max(most, measure(at));
  return most || 1;
}

// One scale for all frames, so that a change of shade is a change of number.
const SHADINGS = {
  value: { of: value, range: data.range, curve: (x) => x, meaning: "Shades give each cell's best Q." },
  error: {
    of: error,
    range: [0, largest(error)],
    curve: Math.sqrt,
    meaning: "Shades give the largest error in each cell's Q row, on a square-root scale.",
  },
  visits: visits && {
    of: (at) => visits[at],
    range: [0, largest((at) => visits[at])],
    curve: Math.log1p,
    meaning: "Shades give the visits to each cell, on a logarithmic scale.",
  },
};

function shade(stops, share) {
  const place = Math.min(Math.max(share, 0), 1) * (stops.length - 1);
  const first = Math.min(Math.floor(place), stops.length - 2);
  const channel = (stop, n) => parseInt(stops[stop].slice(1 + 2 * n, 3 + 2 * n), 16);
  const mix = (n) => channel(first, n) + (place - first) * (channel(first + 1, n) - channel(first, n));
  return `rgb(${[0, 1, 2].map(mix)})`;
}

function brief(x) {
  const tiny = x !== 0 && Math.abs(x) < 0.01;
  if (tiny || Math.abs(x) >= 1e12) return x.toExponential(0);
  return (x + 0).toLocaleString("en", { notation: "compact", maximumSignificantDigits: 3 });
}

function precise(x) {
  if (x !== 0 && Math.abs(x) < 1e-3) return x.toExponential(2);
  // The tables are in single precision, which holds seven digits.
  const digits = Math.min(Math.max(6 - Math.floor(Math.log10(Math.abs(x) || 1)), 0), 4);
  return (x + 0).toLocaleString("en", { minimumFractionDigits: digits, maximumFractionDigits: digits });
}

function write(text, x, y, height, weight = 400) {
  pen.font = `${weight} ${height}px system-ui, sans-serif`;
  pen.fillText(text, x, y, 0.9 * size);
}

// A lone arrow is centred on (x, y). Arrows that tie are shorter, and start there.
function drawArrows(bits, x, y, length) {
  const moves = Object.values(MOVES).filter((_, action) => bits & (1 << action));
  const [scale, back] = moves.length > 1 ? [0.62 * length, 0] : [length, 0.5];
  for (const [down, right] of moves) {
    pen.beginPath();
    for (const [along, across] of data.arrow) {
      const [u, v] = [scale * (along - back), scale * across];
      pen.lineTo(x + u * right + v * down, y + u * down + v * right);
    }
    pen.fill();
  }
}

function outline(square, colour, width, inset = 0) {
  const [x, y] = [(square % columns) * size, Math.floor(square / columns) * size];
  const edge = inset + width / 2;
  Object.assign(pen, { strokeStyle: colour, lineWidth: width });
  pen.strokeRect(x + edge, y + edge, size - 2 * edge, size - 2 * edge);
}

function drawSquare(square, frame, name) {
  const { of, range, curve } = SHADINGS[name], { colours } = data;
  const [x, y] = [(square % columns) * size, Math.floor(square / columns) * size];
  const at = frame * slotCount + slots[square];
  const blank = slots[square] < 0 || (name === "value" && visits && !visits[at]);
  const share = blank ? 0 : curve(Math.max(of(at) - range[0], 0)) / curve(range[1] - range[0]);
  const gap = size >= 9 ? 0.5 : 0, numbered = size >= 28;
  pen.fillStyle = blank ? colours.scenery[kinds[square]] : shade(colours[name], share);
  pen.fillRect(x + gap, y + gap, size - 2 * gap, size - 2 * gap);
  if (!gap) return;
  pen.fillStyle = share > 0.75 ? "white" : colours.ink;
  if (kinds[square] >= HAZARD) write(data.letters[square], x + size / 2, y + 0.54 * size, size / 2, 700);
  if (data.letters[square] === "S") write("S", x + 0.2 * size, y + 0.24 * size, 0.26 * size, 700);
  if (blank) return;
  if (numbered) write(brief(of(at)), x + size / 2, y + 0.78 * size, Math.max(0.23 * size, 9));
  drawArrows(marks[at], x + size / 2, y + (numbered ? 0.37 : 0.5) * size, (numbered ? 0.42 : 0.66) * size);
  if (marks[at] & WRONG) outline(square, colours.wrong, Math.max(0.05 * size, 1), gap);
}

function describe(frame) {
  const cell = cells[picked], slot = slots[picked], at = frame * slotCount + slot;
  const letter = data.letters[picked], body = element("cell-row").tBodies[0];
  const place = `(${Math.floor(cell / data.columns)}, ${cell % data.columns})`;
  element("cell-name").textContent = `Cell ${place}${letter === "S" ? ", the start" : ""}`;
  element("cell-row").hidden = slot < 0;
  body.replaceChildren();
  if (slot < 0) {
    const others = { "#": "A wall.", C: `A cliff: it pays ${data.fall} and leads back to the start.` };
    element("cell-note").textContent =
      letter in data.exits
        ? `Exit ${letter}: it pays ${data.exits[letter]} and ends the episode.`
        : (others[letter] ?? "No episode can reach this cell.");
    return;
  }
  data.actions.forEach((name, action) => {
    const line = body.insertRow();
    line.insertCell().textContent = name;
    for (const [x, bits] of [[q[4 * at + action], marks[at]], [exact[4 * slot + action], optimal[slot]]]) {
      const className = bits & (1 << action) ? "number best" : "number";
      Object.assign(line.insertCell(), { textContent: precise(x), className });
    }
  });
  const right = `The greedy action is ${marks[at] & WRONG ? "not " : ""}optimal.`;
  const seen = visits ? ` Visits: ${visits[at].toLocaleString("en")}.` : "";
  element("cell-note").textContent = `${right} Largest error: ${precise(error(at))}.${seen}`;
}

function draw() {
  const frame = slider.valueAsNumber, name = document.querySelector("[name=shade]:checked").value;
  const density = window.devicePixelRatio;
  const fitting = Math.min(canvas.parentElement.clientWidth / columns, Math.max(640 / rows, 2), 96);
  // Whole device pixels a square keep the edges sharp.
  size = Math.max(Math.floor(fitting * density), 1) / density;
  [canvas.width, canvas.height] = [columns, rows].map((n) => Math.round(n * size * density));
  canvas.style.width = `${columns * size}px`;
  pen.scale(density, density);
  Object.assign(pen, { textAlign: "center", textBaseline: "middle" });
  for (let square = 0; square < cells.length; square++) drawSquare(square, frame, name);
  outline(picked, "white", 5, size < 28 ? -5 : -1);
  outline(picked, "black", 3, size < 28 ? -4 : 0);

  element("moment").textContent = data.labels[frame];
  slider.setAttribute("aria-valuetext", data.labels[frame]);
  [element("low").textContent, element("high").textContent] = SHADINGS[name].range.map(brief);
  element("shades").style.background = `linear-gradient(to right, ${data.colours[name]})`;
  const unvisited = name === "value" && visits ? " Cells not yet visited are blank." : "";
  element("meaning").textContent = SHADINGS[name].meaning + unvisited;
  describe(frame);
}

function pick(down, right) {
  const within = (n, end) => Math.min(Math.max(Math.floor(n), 0), end - 1);
  picked = within(down, rows) * columns + within(right, columns);
  draw();
}

function setPlaying(playing) {
  clearInterval(timer);
  timer = playing ? setInterval(advance, 220) : null;
  element("play").textContent = playing ? "Pause" : "Play";
}

function advance() {
  slider.value = (slider.valueAsNumber + 1) % data.labels.length;
  if (slider.value === slider.max) setPlaying(false);
  draw();
}

canvas.addEventListener("click", (event) => {
  const box = canvas.getBoundingClientRect();
  pick((rows * (event.clientY - box.top)) / box.height, (columns * (event.clientX - box.left)) / box.width);
});
canvas.addEventListener("keydown", (event) => {
  if (!(event.key in MOVES)) return;
  event.preventDefault();
  const [down, right] = MOVES[event.key];
  pick(Math.floor(picked / columns) + down, (picked % columns) + right);
});
slider.addEventListener("input", () => {
  setPlaying(false);
  draw();
});
element("play").addEventListener("click", () => setPlaying(timer === null));
document.querySelector("#map fieldset").addEventListener("change", draw);
window.addEventListener("resize", draw);
draw();
