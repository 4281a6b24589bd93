// Each file is first sent as a dry run, and again whenever a choice changes. Only the last button stores them.
import { call, count, element, local, refusal } from "./api.js";

const button = (label, onclick, className = "") => element("button", { type: "button", onclick, className }, label);
const row = (...parts) => element("div", { className: "inline" }, ...parts);
const note = (text, tone = "") => element("p", { className: `note ${tone}` }, text);
const question = (text) => element("p", { className: "note warning", role: "alert" }, text);
const NOT_VARIABLES = ["time", "issued_at", "unit", "quality", null];
const NO_TARGET = "None of them";

function table(caption, header, rows) {
  const line = (tag, cells) => element("tr", {}, ...cells.map((cell) => element(tag, {}, cell ?? "")));
  const parts = [element("caption", {}, caption), element("thead", {}, line("th", header)), ...rows.map((cells) => line("td", cells))];
  return element("div", { className: "scroll", tabIndex: 0 }, element("table", {}, ...parts));
}

// A field whose change is a choice for one file, and no change of the form's settings.
function field(properties, onchange) {
  const made = element("input", properties);
  made.addEventListener("change", (event) => {
    event.stopPropagation();
    onchange(made);
  });
  return made;
}

function useOf({ as, used, from_unit, unit, depth_below }) {
  if (NOT_VARIABLES.includes(as)) return "";
  const notes = [used ? "used" : "stored, but not used by models"];
  if (from_unit && from_unit !== unit) notes.push(`converted from ${from_unit} to ${unit}`);
  if (depth_below !== undefined) notes.push(`as a depth below ${depth_below}`);
  return notes.join(", ");
}

class Upload {
  choices = [];
  // The latest dry run, while the file is ready to be stored; and the receipt, once it has been.
  preview = null;
  receipt = null;
  #turn = 0;

  constructor(file, form, changed) {
    Object.assign(this, { file, form, changed, body: element("div", {}) });
    this.leave = button("Leave this file out", () => { this.box.remove(); changed(); }, "link push");
    this.box = element("section", { className: "file" }, row(element("h3", {}, file.name), this.leave), this.body);
  }

  get holds() {
    return this.choices.findLast(({ option }) => option === "holds")?.value ?? this.form.elements.holds.value;
  }

  #send(...more) {
    const { rival, source, label, timezone } = this.form.elements;
    const route = this.holds === "rival" ? `rival-forecasts/${encodeURIComponent(rival.value)}` : this.holds;
    const settings = [["label", label.value], ["timezone", timezone.value.trim()], ["source", route === "weather-forecasts" && source.value.trim()]];
    const chosen = this.choices.filter(({ option }) => option && option !== "holds").map(({ option, value }) => [option, value]);
    const query = new URLSearchParams([...settings.filter(([, value]) => value), ...chosen, ...more]);
    return call("POST", `/assets/${this.form.dataset.asset}/${route}?${query}`, this.file);
  }

  #choose(choice) {
    this.choices.push(choice);
    this.read();
  }

  #undo(choice) {
    this.choices = this.choices.filter((other) => other !== choice);
    this.read();
  }

  #show(...parts) {
    const undoing = this.receipt ? [] : this.choices.map((choice) => button(`Undo: ${choice.label}`, () => this.#undo(choice), "link"));
    this.body.replaceChildren(...parts, ...(undoing.length ? [row(...undoing)] : []));
    this.changed();
  }

  #offer(choices) {
    return row(...choices.map((choice) => button(choice.label, () => this.#choose(choice))));
  }

  // Only the answer to the latest request is shown.
  async read() {
    const own = ++this.#turn;
    this.preview = null;
    this.#show(note("Reading the file…"));
    const outcome = await this.#send(["dry_run", "true"]).catch((error) => error);
    if (own === this.#turn) this.#show(...(outcome instanceof Error ? this.#refused(outcome) : this.#previewed(outcome)));
  }

  #refused(error) {
    const [first, ...others] = error.errors ?? [];
    const offered = [...(first?.choices ?? [])];
    let asked = first?.question;
    if (this.holds === "readings" && (first?.field === "issued_at" || first?.message.includes("too far in the future"))) {
      offered.unshift({ option: "holds", value: "weather-forecasts", label: "Read it as weather forecasts or plans" });
      if (!first.row) asked = "The rows have an issue time. Are they forecasts?";
    } else if (this.holds === "weather-forecasts" && first?.field === "issued_at" && first.row) {
      offered.unshift({ option: "holds", value: "readings", label: "Read it as readings" });
    }
    const asIs = offered.find(({ value }) => value.endsWith("(as is)"));
    const stating = ({ value }) => this.#choose({ ...asIs, value: asIs.value.replace(/as is\)$/, () => `${value})`), label: `In ${value}` });
    return [
      asked ? question(asked) : refusal(error),
      ...others.slice(0, 4).map((fault) => element("small", {}, `Row ${fault.row}, ${fault.field}: ${fault.message}`)),
      this.#offer(offered),
      ...(asIs ? [row(element("label", {}, "Or name their unit", field({ placeholder: "such as kW or 0.1 mm" }, stating)))] : []),
      ...(error.status < 500 && error.status !== 429 ? [] : [row(button("Try again", () => this.read()))]),
    ];
  }

  hasTarget({ columns }) {
    return this.holds === "readings" && columns.some(({ as }) => as === this.form.dataset.target);
  }

  #previewed(preview) {
    if (!preview.would_store) return [refusal(new Error("The file has no values to store."))];
    const { target } = this.form.dataset;
    if (target && this.holds === "readings" && !this.hasTarget(preview) && !this.choices.some(({ label }) => label === NO_TARGET)) {
      const unused = preview.columns.filter(({ as, used }) => !used && !NOT_VARIABLES.includes(as));
      const naming = unused.map(({ column }) => ({ option: "column", value: `${column}:${target}`, label: column }));
      return [question(`No column is read as the ${target}. Which one is it?`), this.#offer([...naming, { label: NO_TARGET }])];
    }
    this.preview = preview;
    const { would_store, would_change, would_replace, flagged, first, last } = preview;
    const doubts = [
      would_replace && `${count(would_replace, "stored value")} would be replaced. Is this the right asset and meter?`,
      flagged && `${count(flagged, "value")} ${flagged === 1 ? "is" : "are"} out of range, or a code for no data. Are the asset and the unit right?`,
    ];
    const digits = (cell) => (typeof cell === "number" ? String(Number(cell.toPrecision(7))) : cell);
    return [
      note(`${count(would_store, "value")}, from ${local(first)} to ${local(last)}. ${would_change.toLocaleString("en")} would be new or different. Nothing is stored yet.`),
      ...[...doubts.filter(Boolean), ...preview.warnings].map((warning) => note(warning, "warning")),
      table("How each column is read", ["In the file", "Read as", "", "Running total"], preview.columns.map((each) => [each.column, this.#renaming(each), useOf(each), this.#totalling(each)])),
      table("The first rows", Object.keys(preview.preview[0]), preview.preview.map((values) => Object.values(values).map(digits))),
    ];
  }

  #renaming({ column, as }) {
    const rename = ({ value }) => this.#choose({ option: "column", value: `${column}:${value.trim()}`, label: `${column} as ${value.trim() || "left out"}` });
    const made = field({ value: as ?? "", placeholder: "left out", ariaLabel: `Read ${column} as` }, rename);
    made.setAttribute("list", "variables");
    return made;
  }

  #totalling({ column, as }) {
    if (NOT_VARIABLES.includes(as) || this.holds !== "readings") return "";
    const chosen = this.choices.find(({ option, value }) => option === "cumulative" && value === column);
    const toggle = () => (chosen ? this.#undo(chosen) : this.#choose({ option: "cumulative", value: column, label: `${column} as a running total` }));
    return field({ type: "checkbox", checked: Boolean(chosen), ariaLabel: `${column} is a running total` }, toggle);
  }

  // With `recheck`, it stops at a new preview if more would be replaced than was shown, as after an overlapping file.
  async store({ recheck }) {
    const shown = this.preview;
    this.#show(note("Storing…"));
    try {
      const latest = recheck ? await this.#send(["dry_run", "true"]) : shown;
      if (latest.would_replace > shown.would_replace) return this.#show(question("It overlaps a file that was just stored, and is not stored yet."), ...this.#previewed(latest));
      this.receipt = await this.#send();
    } catch (error) {
      this.failed = true;
      return this.#show(refusal(error), ...this.#previewed(shown));
    }
    this.preview = null;
    this.isRival = this.holds === "rival";
    this.addedToTarget = this.hasTarget(this.receipt);
    this.leave.remove();
    this.#show(note(`Stored ${count(this.receipt.stored, "value")}, of which ${this.receipt.changed.toLocaleString("en")} new or different.`, "good"));
  }
}

export function wireUpload(form) {
  const { file: picker, holds, rival, source } = form.elements;
  const [shown, actions, drop] = ["#reading", "#storing", ".drop"].map((selector) => form.querySelector(selector));
  const link = (text, path, className = "button") => element("a", { href: `/console/assets/${form.dataset.asset}${path}`, className }, text);
  let uploads = [], storing = false;
  const waiting = () => uploads.filter((upload) => upload.box.isConnected && !upload.receipt);

  function refresh() {
    rival.parentElement.hidden = holds.value !== "rival";
    source.parentElement.hidden = holds.value !== "weather-forecasts";
    const ready = waiting().filter((upload) => upload.preview);
    const open = waiting().length - ready.length;
    const parts = [];
    if (ready.length && !storing) {
      parts.push(button(ready.some((upload) => upload.failed) ? "Try again" : "Store these values", () => store(ready), "primary"));
      if (open) parts.push(element("span", { className: "muted" }, `This leaves ${count(open, "file")} that cannot be stored yet.`));
    } else if (!waiting().length && uploads.some((upload) => upload.receipt)) {
      if (uploads.some((upload) => upload.addedToTarget)) parts.push(link("See the forecast", "", "button primary"), link("Score it on past data", "/backtest"));
      if (uploads.some((upload) => upload.isRival)) parts.push(link("Compare it with Meltemi", "/backtest", "button primary"));
      parts.push(link("See what is stored", "/data"));
    }
    actions.replaceChildren(...parts);
  }

  async function store(ready) {
    storing = form.inert = true;
    for (const [place, upload] of ready.entries()) await upload.store({ recheck: place > 0 });
    storing = form.inert = false;
    if (ready.some((upload) => upload.addedToTarget)) document.querySelector("#no-readings")?.remove();
    if (!waiting().length && "reloads" in form.dataset) return location.reload();
    if (!waiting().length) form.reset();
    refresh();
  }

  function take(files) {
    if (!files.length) return;
    // A field that was being typed in is settled now, or the click on Store would only have the files read again.
    if (document.activeElement.type === "text") document.activeElement.blur();
    // What was set for earlier files does not carry over.
    if (waiting().length) form.reset();
    picker.value = "";
    uploads = files.map((file) => new Upload(file, form, refresh));
    shown.replaceChildren(...uploads.map((upload) => upload.box));
    readAll();
  }

  // One at a time, since each may be large.
  async function readAll() {
    for (const upload of waiting()) upload.preview = null;
    refresh();
    for (const upload of waiting()) await upload.read();
  }

  form.addEventListener("submit", (event) => event.preventDefault());
  form.addEventListener("change", ({ target }) => (target === picker ? take([...picker.files]) : readAll()));
  for (const kind of ["dragover", "dragleave", "drop"]) {
    drop.addEventListener(kind, (event) => {
      event.preventDefault();
      drop.classList.toggle("over", kind === "dragover");
      if (kind === "drop") take([...event.dataTransfer.files]);
    });
  }
  refresh();
  take([...picker.files]);
}
