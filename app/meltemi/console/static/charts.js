// Plotly is large, so only a page with a chart loads it.
import { element } from "./api.js";

function draw(box) {
  const { data, layout, selectable } = JSON.parse(box.nextElementSibling.textContent);
  const { color, backgroundColor, borderTopColor, fontFamily } = getComputedStyle(box.parentElement);
  for (const axis of [layout.xaxis, layout.yaxis]) axis.gridcolor = borderTopColor;
  const theme = { font: { color, family: fontFamily }, paper_bgcolor: backgroundColor, plot_bgcolor: backgroundColor };
  if (box.clientWidth < 500) layout.legend.font = { size: 10 };
  // On a phone, a finger on a chart should scroll the page.
  const touch = matchMedia("(pointer: coarse)").matches ? { dragmode: false } : {};
  const choosing = selectable ? { dragmode: "select", selectdirection: "h" } : {};
  Plotly.react(box, data, { ...layout, ...theme, ...choosing, ...touch }, { responsive: true, displayModeBar: false, showSendToCloud: false });
  box.dispatchEvent(new Event("drawn"));
}

export function drawCharts(boxes) {
  const drawAll = () => boxes.forEach(draw);
  document.head.append(element("script", { src: "/console/static/plotly.js", onload: drawAll }));
  // A chart that was folded away had no width to be drawn in.
  for (const box of boxes) box.closest("details")?.addEventListener("toggle", () => window.Plotly?.Plots.resize(box));
  matchMedia("(prefers-color-scheme: dark)").addEventListener("change", drawAll);
}
