// A form with data-call="METHOD /path" sends its fields to the API as JSON. {name} stands for a field, or an answer's.
// Its method is "dialog", so that the browser itself never sends it.
import { call, refusal } from "./api.js";

const linesIn = (text) => (text ? text.split(/\s*\n\s*/) : []);

// How a field with data-form="NAME" is read from its text, and written as text.
const FORMS = {
  lines: { read: linesIn, write: (names) => names.join("\n") },
  someLines: { read: (text) => (text ? linesIn(text) : null) },
  weights: { read: membersIn, write: (weights) => Object.entries(weights).map((pair) => pair.join(" ")).join("\n") },
  steps: { read: capacityIn, write: (given) => (Array.isArray(given) ? given.map((step) => `${step.from} ${step.value}`).join("\n") : given) },
};

function valueOf(field) {
  if (field.type === "checkbox") return [...field.form.elements[field.name]].filter((box) => box.checked).map((box) => box.value);
  const text = field.value.trim();
  if (field.dataset.form) return FORMS[field.dataset.form].read(text);
  if (!text) return null;
  if (field.type === "number") return Number(text);
  try {
    return "json" in field.dataset ? JSON.parse(text) : text;
  } catch {
    throw new Error(`${field.name}: must be JSON, such as {"seed": 1}`);
  }
}

function capacityIn(text) {
  if (Number.isFinite(Number(text))) return Number(text);
  return linesIn(text).map((line) => {
    const [, from, value] = line.match(/^(\d{4}-.+?)\s+(\S+)$/) ?? [];
    if (!Number.isFinite(Number(value)))
      throw new Error(`capacity: "${line}" must be a number such as 8.2, or a date and a number such as "2025-06-01 12.3"`);
    return { from, value: Number(value) };
  });
}

function membersIn(text) {
  const members = new Map();
  for (const line of linesIn(text)) {
    const [name, weight = "1", ...rest] = line.split(/[\s:=]+/);
    if (rest.length || !weight || !Number.isFinite(Number(weight)))
      throw new Error(`members: "${line}" must be one name and one number, such as "farm -0.5"`);
    if (members.has(name)) throw new Error(`members: ${name} is listed twice`);
    members.set(name, Number(weight));
  }
  return Object.fromEntries(members);
}

const filled = (template, values) => template.replace(/{(\w+)}/g, (_, name) => encodeURIComponent(values[name]));

const offered = (form) => [...form.elements].filter((field) => field.name && !field.disabled);

function isEdited(field) {
  if (field.options) return field.selectedIndex !== Math.max([...field.options].findIndex((option) => option.defaultSelected), 0);
  return field.value !== field.defaultValue;
}

// A secret is in the answer alone, so the page is not reloaded until it has been copied.
function reveal(form, secret) {
  const box = document.querySelector("#secret");
  form.hidden = true;
  box.hidden = false;
  box.querySelector("code").textContent = secret;
  getSelection().selectAllChildren(box.querySelector("code"));
  box.querySelector("a").focus();
}

// The API names a field as programs know it, and the page by its label.
function labelled(error, form) {
  const [fault] = error.errors ?? [];
  const label = form.elements[fault?.field?.split(".")[0]]?.labels?.[0]?.firstChild.textContent.trim();
  return label ? new Error(error.message.replace(fault.field, () => label)) : error;
}

async function send(form) {
  const [method, path] = form.dataset.call.split(" ");
  // A change sends only what was edited, so that an older tab does not undo a newer one.
  const fields = offered(form).filter((field) => method !== "PATCH" || isEdited(field));
  const values = Object.fromEntries(fields.map((field) => [field.name, valueOf(field)]));
  // An empty field clears a setting that is being changed, and is otherwise left to its default.
  const sent = fields.filter(({ name, dataset }) => !("inPath" in dataset) && (values[name] !== null || method === "PATCH"));
  const beside = Object.entries(JSON.parse(form.dataset.body ?? "{}")).filter(([name]) => !(name in values));
  const body = Object.fromEntries([...beside, ...sent.map(({ name }) => [name, values[name]])]);
  const headers = { "Content-Type": "application/json", ...("onlyNew" in form.dataset && { "If-None-Match": "*" }) };
  const answer = await call(method, filled(path, values), method === "DELETE" ? null : JSON.stringify(body), headers);
  if (answer[form.dataset.reveals]) reveal(form, answer[form.dataset.reveals]);
  else if (form.dataset.next) location.assign(filled(form.dataset.next, answer));
  else location.reload();
}

function showFieldsOfKind(form) {
  for (const label of form.querySelectorAll("[data-for]")) {
    label.hidden = label.control.disabled = !label.dataset.for.split(" ").includes(form.elements.kind.value);
  }
}

async function fillFrom(file, form) {
  const settings = JSON.parse(await file.text());
  for (const [name, value] of Object.entries(settings)) {
    const field = form.elements[name];
    if (!field) continue;
    if (value !== null && field.options && ![...field.options].some((option) => option.value === value)) field.add(new Option(value));
    field.value = value === null ? "" : (FORMS[field.dataset.form]?.write(value) ?? value);
  }
  // What the form does not offer for this kind goes along as it is.
  form.dataset.body = JSON.stringify(settings);
  showFieldsOfKind(form);
}

export function wire(form) {
  async function attempt(work, button) {
    form.querySelector("[role=alert]")?.remove();
    if (button) button.disabled = true;
    await work().catch((error) => form.append(refusal(labelled(error, form))));
    if (button) button.disabled = false;
  }
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    if (!form.dataset.confirm || confirm(form.dataset.confirm)) attempt(() => send(form), event.submitter);
  });
  form.querySelector("[data-fills]")?.addEventListener("change", ({ target }) => attempt(() => fillFrom(target.files[0], form)));
  if (form.elements.kind) {
    form.elements.kind.addEventListener("change", () => showFieldsOfKind(form));
    showFieldsOfKind(form);
  }
}
