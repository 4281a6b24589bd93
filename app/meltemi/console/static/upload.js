// A file is first sent as a dry run, and again whenever a choice changes. Only the last button stores it.
import { call, element, refusal } from "./api.js";

const count = (number) => number.toLocaleString("en");
const local = (time) => time.slice(0, 16).replace("T", " ");
const button = (label, onclick, className = "") => element("button", { type: "button", onclick, className }, label);

function table(caption, header, rows) {
  const row = (tag, cells) => element("tr", {}, ...cells.map((cell) => element(tag, {}, cell ?? "")));
  const parts = [element("caption", {}, caption), element("thead", {}, row("th", header)), ...rows.map((cells) => row("td", cells))];
  return element("div", { className: "scroll", tabIndex: 0 }, element("table", {}, ...parts));
}

export function wireUpload(form) {
  const { file: picker, holds, rival, label, timezone } = form.elements;
  const [shown, drop, home] = [form.querySelector("#reading"), form.querySelector(".drop"), `/console/assets/${form.dataset.asset}`];
  let choices = [], turn = 0;

  function send(more) {
    const route = holds.value === "rival" ? `rival-forecasts/${encodeURIComponent(rival.value)}` : holds.value;
    const query = new URLSearchParams([["label", label.value], ...choices.map(({ option, value }) => [option, value]), ...more]);
    if (timezone.value.trim()) query.set("timezone", timezone.value.trim());
    return call("POST", `/assets/${form.dataset.asset}/${route}?${query}`, picker.files[0]);
  }

  function choose(choice) {
    if (choice.option === "holds") holds.value = choice.value;
    else choices.push(choice);
    preview();
  }

  // Only the answer to the latest request is shown.
  async function show(waiting, request, render) {
    const own = ++turn;
    shown.replaceChildren(element("p", { className: "note" }, waiting));
    const parts = await request.then(render, refused);
    if (own === turn) shown.replaceChildren(...parts);
  }

  function preview() {
    rival.parentElement.hidden = holds.value !== "rival";
    if (picker.files.length) show("Reading the file…", send([["dry_run", "true"]]), previewed);
  }

  function madeChoices() {
    const undo = (choice) => () => { choices = choices.filter((other) => other !== choice); preview(); };
    return choices.map((choice) => button(`Undo: ${choice.label}`, undo(choice)));
  }

  function refused(error) {
    const [first, ...others] = error.errors ?? [];
    const offered = [...(first?.choices ?? [])];
    if (first?.field === "issued_at" && holds.value === "readings") {
      offered.push({ option: "holds", value: "weather-forecasts", label: "Read it as weather forecasts" });
    } else if (error.message.includes("on_error=skip")) {
      offered.push({ option: "on_error", value: "skip", label: "Skip the rows that cannot be read" });
    }
    const question = first?.choices && element("p", { className: "note warning", role: "alert" }, first.question);
    return [
      question || refusal(error),
      ...others.slice(0, 4).map((fault) => element("small", {}, `Row ${fault.row}, ${fault.field}: ${fault.message}`)),
      element("div", { className: "inline" }, ...offered.map((choice) => button(choice.label, () => choose(choice))), ...madeChoices()),
    ];
  }

  function renaming({ column, as }) {
    const field = element("input", { value: as ?? "", placeholder: "left out", ariaLabel: `Read ${column} as` });
    field.setAttribute("list", "variables");
    field.addEventListener("change", (event) => {
      event.stopPropagation();
      choose({ option: "column", value: `${column}:${field.value.trim()}`, label: `${column} as ${field.value.trim() || "left out"}` });
    });
    return field;
  }

  function* doubts({ flagged, first, last }) {
    if (flagged) yield `${count(flagged)} values are out of range, or a code for no data. Are the asset and the unit right?`;
    const overlaps = new Date(first) <= new Date(form.dataset.last) && new Date(last) >= new Date(form.dataset.first);
    if (overlaps && holds.value === "readings") yield "Readings of this period are stored already. Values at the same times will be replaced.";
  }

  function previewed(receipt) {
    if (!receipt.would_store) return [refusal(new Error("The file has no values to store."))];
    const use = (each) => (each.from_unit && each.from_unit !== each.unit ? `converted from ${each.from_unit} to ${each.unit}`
      : each.used ? "used" : ["time", "issued_at", null].includes(each.as) ? "" : "stored, but not used by models");
    const digits = (cell) => (typeof cell === "number" ? String(Number(cell.toPrecision(7))) : cell);
    return [
      element("p", { className: "note" }, `${count(receipt.would_store)} values, from ${local(receipt.first)} to ${local(receipt.last)}. Nothing is stored yet.`),
      ...[...receipt.warnings, ...doubts(receipt)].map((warning) => element("p", { className: "note warning" }, warning)),
      table("How each column is read", ["In the file", "Read as", ""], receipt.columns.map((each) => [each.column, renaming(each), use(each)])),
      table("The first rows", Object.keys(receipt.preview[0]), receipt.preview.map((row) => Object.values(row).map(digits))),
      element("div", { className: "inline" }, button("Store these values", () => show("Storing…", send([]), stored), "primary"), ...madeChoices()),
    ];
  }

  function stored(receipt) {
    const link = (text, path, className = "button") => element("a", { href: home + path, className }, text);
    picker.value = "";
    document.querySelector("#no-readings")?.remove();
    return [
      element("p", { className: "note good" }, `Stored ${count(receipt.stored)} values, of which ${count(receipt.changed)} were new or different. You can add another file.`),
      element("div", { className: "inline" }, link("See the forecast", "", "button primary"), link("Score it on past data", "/accuracy#backtests"), link("See the readings", "/data")),
    ];
  }

  form.addEventListener("submit", (event) => event.preventDefault());
  form.addEventListener("change", ({ target }) => {
    if (target === picker) choices = [];
    preview();
  });
  for (const kind of ["dragover", "dragleave", "drop"]) {
    drop.addEventListener(kind, (event) => {
      event.preventDefault();
      drop.classList.toggle("over", kind === "dragover");
      if (kind !== "drop") return;
      picker.files = event.dataTransfer.files;
      picker.dispatchEvent(new Event("change", { bubbles: true }));
    });
  }
  preview();
}
