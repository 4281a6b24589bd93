import { call } from "./api.js";
import { drawCharts } from "./charts.js";
import { wireAdjusting } from "./choosing.js";
import { wireDeletion } from "./deleting.js";
import { wire } from "./forms.js";
import { keepFresh } from "./refreshing.js";
import { wireUpload } from "./upload.js";

// A page is not reloaded under someone who has begun to fill something in, or is on the way to another.
let touched = false;
for (const kind of ["input", "beforeunload"]) addEventListener(kind, () => { touched = true; });
const reloadIfIdle = () => touched || location.reload();

async function follow(box) {
  const job = await call("GET", `/jobs/${box.dataset.job}`).catch(() => ({}));
  if (job.finished_at) {
    box.replaceChildren("It has finished. Reload the page to see the result.");
    return reloadIfIdle();
  }
  box.querySelector("progress").value = job.progress ?? 0;
  setTimeout(follow, 1000, box);
}

const all = (selector, part = document) => [...part.querySelectorAll(selector)];
const wireCalls = (part) => all("form[data-call]", part).forEach(wire);
wireCalls(document);
all("form[data-deletes]").forEach(wireDeletion);
all("#upload").forEach(wireUpload);
all("#adjust").forEach(wireAdjusting);
all("[data-job]").forEach(follow);
all("[data-refresh]").forEach((clock) => keepFresh(clock, wireCalls));
all("[data-reload]").forEach((part) => setTimeout(reloadIfIdle, 1000 * part.dataset.reload));
if (all(".chart").length) drawCharts(all(".chart"));
