// Plotly is large, so only a page with a chart loads it.
import { element } from "./api.js";

function draw(box) {
  const { data, layout } = JSON.parse(box.nextElementSibling.textContent);
  const { color, backgroundColor, borderTopColor, fontFamily } = getComputedStyle(box.parentElement);
  for (const axis of [layout.xaxis, layout.yaxis]) axis.gridcolor = borderTopColor;
  const theme = { font: { color, family: fontFamily }, paper_bgcolor: backgroundColor, plot_bgcolor: backgroundColor };
  // On a phone, a finger on a chart should scroll the page.
  const touch = matchMedia("(pointer: coarse)").matches ? { dragmode: false } : {};
  Plotly.react(box, data, { ...layout, ...theme, ...touch }, { responsive: true, displayModeBar: false, showSendToCloud: false });
}

export function drawCharts(boxes) {
  const drawAll = () => boxes.forEach(draw);
  document.head.append(element("script", { src: "/console/static/plotly.js", onload: drawAll }));
  matchMedia("(prefers-color-scheme: dark)").addEventListener("change", drawAll);
}
