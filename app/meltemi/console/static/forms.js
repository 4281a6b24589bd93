// A form with data-call="METHOD /path" sends its fields to the API as JSON. {name} stands for a field, or an answer's.
// Its method is "dialog", so that the browser itself never sends it.
import { call, refusal } from "./api.js";

function valueOf(field) {
  const text = field.value.trim();
  if (!text) return null;
  if (field.type === "number") return Number(text);
  if (field.name === "members") return membersIn(text);
  try {
    return "json" in field.dataset ? JSON.parse(text) : text;
  } catch {
    throw new Error(`${field.name}: must be JSON, such as {"seed": 1}`);
  }
}

function membersIn(text) {
  const members = new Map();
  for (const line of text.split(/\s*\n\s*/)) {
    const [name, weight = "1", ...rest] = line.split(/[\s:=]+/);
    if (rest.length || !weight || !Number.isFinite(Number(weight)))
      throw new Error(`members: "${line}" must be one name and one number, such as "farm -0.5"`);
    if (members.has(name)) throw new Error(`members: ${name} is listed twice`);
    members.set(name, Number(weight));
  }
  return Object.fromEntries(members);
}

const filled = (template, values) => template.replace(/{(\w+)}/g, (_, name) => encodeURIComponent(values[name]));

async function send(form) {
  const [method, path] = form.dataset.call.split(" ");
  const fields = [...form.elements].filter((field) => field.name && !field.disabled);
  const values = Object.fromEntries(fields.map((field) => [field.name, valueOf(field)]));
  // An empty field clears a setting that is being changed, and is otherwise left to its default.
  const sent = fields.filter(({ name, dataset }) => !("inPath" in dataset) && (values[name] !== null || method === "PATCH"));
  const body = { ...JSON.parse(form.dataset.body ?? "{}"), ...Object.fromEntries(sent.map(({ name }) => [name, values[name]])) };
  const headers = { "Content-Type": "application/json", ...("onlyNew" in form.dataset && { "If-None-Match": "*" }) };
  const answer = await call(method, filled(path, values), method === "DELETE" ? null : JSON.stringify(body), headers);
  if (form.dataset.next) location.assign(filled(form.dataset.next, answer));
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
    if (!field || typeof value === "object") continue;
    if (field.options && ![...field.options].some((option) => option.value === value)) field.add(new Option(value));
    field.value = value;
    delete settings[name];
  }
  // What the form has no field for goes along as it is.
  form.dataset.body = JSON.stringify(settings);
  showFieldsOfKind(form);
}

export function wire(form) {
  async function attempt(work, button) {
    form.querySelector("[role=alert]")?.remove();
    if (button) button.disabled = true;
    await work().catch((error) => form.append(refusal(error)));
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
