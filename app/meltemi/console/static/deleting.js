// A form with data-deletes="readings" or "runs" asks the service what it would delete, and names that before it does.
import { call, count, local, refusal } from "./api.js";

const ALWAYS = ["1850-01-02", "2099-12-31"];
const given = (fields) => new URLSearchParams(Object.entries(fields).filter(([, value]) => value !== undefined));

async function readings(asset, { start, end, variable }) {
  const period = { start: start || ALWAYS[0], end: end || ALWAYS[1] };
  const report = await call("GET", `${asset}/quality?${given(period)}`);
  const found = report.variables.filter((each) => !variable || each.variable === variable);
  if (!found.length) throw new Error("There are no such readings in that period.");
  const times = found.flatMap(({ first, last }) => [local(first), local(last)]).sort();
  const values = found.reduce((sum, each) => sum + each.values, 0);
  return {
    what: `${count(values, "value")} of ${found.map((each) => each.variable).join(", ")}, from ${times[0]} to ${times.at(-1)}`,
    path: `${asset}/readings?${given({ ...period, variable: variable || undefined })}`,
  };
}

async function runs(asset, { issued_from, issued_to, source, variable, exactly }) {
  const chosen = { issued_from, issued_to, source: exactly ? source : source || undefined };
  const { items, next } = await call("GET", `${asset}/weather-runs?${given(chosen)}`);
  if (!items.length) throw new Error("No such run was issued in that period.");
  const issued = issued_from === issued_to ? `at ${local(issued_from)}` : `from ${local(issued_from)} to ${local(issued_to)}`;
  return {
    what: `${variable ? `${variable} from ` : ""}${next ? "over " : ""}${count(items.length, "weather run")} issued ${issued}`,
    path: `${asset}/weather-forecasts?${given({ ...chosen, variable: variable || undefined })}`,
  };
}

export function wireDeletion(form) {
  form.addEventListener("submit", async (event) => {
    event.preventDefault();
    form.querySelector("[role=alert]")?.remove();
    try {
      const find = { readings, runs }[form.dataset.deletes];
      const { what, path } = await find(`/assets/${form.dataset.asset}`, Object.fromEntries(new FormData(form)));
      if (!confirm(`Delete ${what}? This cannot be undone.`)) return;
      await call("DELETE", path);
      location.reload();
    } catch (error) {
      form.append(refusal(error));
    }
  });
}
