// Dragging across a chart chooses the period of an adjustment. A preview that no longer matches the form cannot be saved.

export function wireAdjusting(form) {
  const { start, end, amount } = form.elements;
  form.addEventListener("input", () => document.querySelector("#preview")?.remove());

  function choose(selection) {
    if (!selection?.range) return;
    // The chart's times and the options' both begin with the asset's wall clock.
    const [from, until] = selection.range.x.map((time) => time.replace(" ", "T")).sort();
    const wall = (option) => option.value.slice(0, 19);
    const [starts, ends] = [[...start.options], [...end.options].filter((option) => option.parentElement === end)];
    start.value = (starts.findLast((option) => wall(option) <= from) ?? starts[0]).value;
    end.value = (ends.find((option) => wall(option) >= until) ?? ends.at(-1)).value;
    form.dispatchEvent(new Event("input", { bubbles: true }));
    amount.focus({ preventScroll: true });
  }

  const box = document.querySelector(".chart");
  box.addEventListener("drawn", () => box.on("plotly_selected", choose), { once: true });
}
