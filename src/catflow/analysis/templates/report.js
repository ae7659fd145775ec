// The table of all structures. It lays out one page at a time, and sets cells as text only.
const PAGE = 25;
const $ = (selector) => document.querySelector(selector);
const columns = JSON.parse($("#columns").textContent);
const isText = (column) => !("digits" in column);
const order = columns[0].values.map((_, index) => index);
const collator = new Intl.Collator("en", { numeric: true });
let matching = order;
let first = 0;

function show() {
  const body = $("#structures tbody");
  body.replaceChildren();
  for (const index of matching.slice(first, first + PAGE)) {
    const line = body.insertRow();
    for (const column of columns) {
      const cell = line.insertCell();
      const value = column.values[index];
      cell.textContent = isText(column) ? value : (value?.toFixed(column.digits) ?? "-");
      cell.classList.toggle("text", isText(column));
    }
  }
  const last = Math.min(first + PAGE, matching.length);
  $("#range").textContent = last ? `${first + 1} to ${last} of ${matching.length}` : "None";
  $("#previous").disabled = first === 0;
  $("#next").disabled = last === matching.length;
}

function filter() {
  const wanted = $("#filter").value.trim().toLowerCase();
  const texts = columns.filter(isText).map((column) => column.values);
  const matches = (index) => texts.some((values) => values[index].toLowerCase().includes(wanted));
  matching = wanted ? order.filter(matches) : order;
  first = 0;
  show();
}

function sort(column, header) {
  const sign = header.ariaSort === "ascending" ? -1 : 1;
  for (const other of header.parentNode.children) other.ariaSort = null;
  header.ariaSort = sign > 0 ? "ascending" : "descending";
  const compare = isText(column) ? collator.compare : (a, b) => a - b;
  order.sort((i, j) => {
    const [a, b] = [column.values[i], column.values[j]];
    // Missing values come last, in either direction.
    return a === null || b === null ? (a === null) - (b === null) : sign * compare(a, b);
  });
  filter();
}

for (const column of columns) {
  const header = $("#structures thead tr").appendChild(document.createElement("th"));
  const button = header.appendChild(document.createElement("button"));
  header.classList.toggle("text", isText(column));
  button.textContent = column.header;
  button.onclick = () => sort(column, header);
}
for (const [button, step] of [["#previous", -PAGE], ["#next", PAGE]]) {
  $(button).onclick = () => {
    first += step;
    show();
  };
}
$("#filter").oninput = filter;
show();
