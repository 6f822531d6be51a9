// The policy table and its search box. Labels only ever become text nodes.
const SHOWN = 200;
const { rows, header, align } = JSON.parse(document.getElementById("policy-data").textContent);
const search = document.getElementById("search");

// "(3, 0)" and "(3,0)" are one state.
const loose = (text) => text.toLowerCase().replace(/\s*,\s*/g, ",").trim();
const labels = rows.map((row) => row.filter((_, column) => align[column] === "<").map(loose));

function matches(query) {
  const exact = [], partial = [];
  labels.forEach((texts, n) => {
    if (texts[0] === query) exact.push(rows[n]);
    else if (texts.some((text) => text.includes(query))) partial.push(rows[n]);
  });
  return exact.concat(partial);
}

function list() {
  const found = matches(loose(search.value));
  const body = document.querySelector("#policy tbody");
  body.replaceChildren();
  for (const row of found.slice(0, SHOWN)) {
    const line = body.insertRow();
    header.forEach((_, column) => {
      const cell = line.insertCell();
      cell.textContent = row[column];
      cell.className = align[column] === ">" ? "number" : "";
    });
  }
  const counts = `${found.length.toLocaleString("en")} of ${rows.length.toLocaleString("en")} states`;
  document.getElementById("found").textContent =
    found.length > SHOWN ? `${counts}; the first ${SHOWN} are listed` : counts;
}

search.addEventListener("input", list);
list();
