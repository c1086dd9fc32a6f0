"use strict";
// Filters, sorts and searches a table. Users' text only ever becomes textContent.

const ROWS_ON_A_PAGE = 20;
const LONG_TEXT = 600;

function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

const title = (name) => name.replaceAll("_", " ");

/** The places of some values, in their order as numbers where they are numbers, and else as text. */
function inOrder(values) {
  const numbers = values.map((value) => (value === "" ? null : Number(value)));
  const collator = new Intl.Collator(undefined, { numeric: true });
  const compare = numbers.every(Number.isFinite)
    ? (a, b) => numbers[a] - numbers[b]
    : (a, b) => collator.compare(values[a], values[b]);
  return values.map((_, place) => place).sort(compare);
}

function browse(root) {
  const data = JSON.parse(root.querySelector("script").textContent);
  const columns = data.columns;
  const size = Object.values(columns)[0].rows.length;
  const cell = (name, row) => columns[name].values[columns[name].rows[row]];
  let shown = [];
  let page = 0;
  let sorting = null;

  const menus = data.filters.map((name) => {
    const options = inOrder(columns[name].values).map((place) => new Option(columns[name].values[place] || "(blank)", place));
    const menu = element("select", { name, onchange: update }, new Option("all", ""), ...options);
    if (name in data.opening) menu.value = columns[name].values.indexOf(data.opening[name]);
    if (menu.selectedIndex < 0) menu.value = "";
    return menu;
  });
  const search = element("input", { type: "search", placeholder: "words in any text", oninput: update });
  const counter = element("span", { role: "status" });
  const earlier = element("button", { type: "button", onclick: () => turn(-1) }, "Previous");
  const later = element("button", { type: "button", onclick: () => turn(1) }, "Next");
  const headers = data.facts.map((name) =>
    element("th", {}, element("button", { type: "button", onclick: () => sortBy(name) }, title(name))),
  );
  const body = element("tbody");
  const labelled = (text, control) => element("label", {}, text, control);
  root.append(
    element("div", { className: "controls" }, ...menus.map((menu) => labelled(title(menu.name), menu)), labelled("search", search)),
    element("div", { className: "pager" }, counter, earlier, later),
    element("div", { className: "scroll" }, element("table", {}, element("thead", {}, element("tr", {}, ...headers)), body)),
  );

  /** A test of whether a row holds a word. Each distinct text is searched once, and only if a row asks. */
  function holds(word) {
    const searched = Object.values(columns).map((column) => {
      column.lower ??= column.values.map((value) => value.toLowerCase());
      return { column, found: new Int8Array(column.values.length) };
    });
    return (row) =>
      searched.some(({ column, found }) => {
        const place = column.rows[row];
        found[place] ||= column.lower[place].includes(word) ? 1 : -1;
        return found[place] > 0;
      });
  }

  function update() {
    const tests = menus
      .filter((menu) => menu.value !== "")
      .map((menu) => [columns[menu.name].rows, Number(menu.value)])
      .map(([rows, wanted]) => (row) => rows[row] === wanted);
    tests.push(...search.value.toLowerCase().split(/\s+/).filter(Boolean).map(holds));
    shown = Array.from({ length: size }, (_, row) => row).filter((row) => tests.every((test) => test(row)));
    if (sorting) {
      const { rows, rank } = columns[sorting.name];
      shown.sort((a, b) => sorting.direction * (rank[rows[a]] - rank[rows[b]]));
    }
    page = 0;
    draw();
  }

  function sortBy(name) {
    const column = columns[name];
    if (!column.rank) {
      column.rank = new Int32Array(column.values.length);
      inOrder(column.values).forEach((place, rank) => (column.rank[place] = rank));
    }
    sorting = { name, direction: sorting?.name === name ? -sorting.direction : 1 };
    headers.forEach((header, place) => {
      header.ariaSort = data.facts[place] !== name ? null : sorting.direction > 0 ? "ascending" : "descending";
    });
    update();
  }

  function turn(step) {
    page += step;
    draw();
  }

  function text(name, row) {
    const words = cell(name, row);
    const quote = element("blockquote", { dir: "auto" }, words);
    if (words.length <= LONG_TEXT) return element("div", {}, element("b", {}, title(name)), quote);
    const start = element("summary", { dir: "auto" }, `${words.slice(0, LONG_TEXT / 3)}…`);
    return element("div", {}, element("b", {}, title(name)), element("details", {}, start, quote));
  }

  function lines(row) {
    const facts = element("tr", { className: "case" }, ...data.facts.map((name) => element("td", {}, cell(name, row))));
    const texts = data.texts.filter((name) => cell(name, row)).map((name) => text(name, row));
    if (!texts.length) return [facts];
    return [facts, element("tr", { className: "texts" }, element("td", { colSpan: data.facts.length }, ...texts))];
  }

  function draw() {
    const [start, end] = [page, page + 1].map((number) => Math.min(number * ROWS_ON_A_PAGE, shown.length));
    body.replaceChildren(...shown.slice(start, end).flatMap(lines));
    const [first, last, all] = [start + 1, end, shown.length].map((number) => number.toLocaleString("en"));
    counter.textContent = `${shown.length ? `${first} to ${last} of ${all}.` : "Nothing matches."} ${data.note}`;
    earlier.disabled = page === 0;
    later.disabled = end === shown.length;
  }

  update();
}

document.querySelectorAll(".browser").forEach(browse);
