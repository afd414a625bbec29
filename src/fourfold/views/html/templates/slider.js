"use strict";
for (const input of document.querySelectorAll("input[data-stops]")) {
  const number = input.dataset.stops;
  const stops = JSON.parse(document.getElementById(`stops-${number}`).textContent);
  const followers = document.querySelectorAll(`[data-slider="${number}"]`);
  const reset = input.nextElementSibling;

  const show = () => {
    const at = (part) => stops[part][input.valueAsNumber];
    for (const element of followers) {
      const { text, tint, place } = element.dataset;
      if (text) element.textContent = at(text);
      if (tint) element.dataset.shade = at(tint);
      if (place) element.setAttribute("transform", `translate(${at(place)})`);
    }
    const errors = `${at("fp")} false positives, ${at("fn")} false negatives`;
    input.setAttribute("aria-valuetext", `${at("threshold")}: ${errors}`);
  };

  input.addEventListener("input", show);
  reset.addEventListener("click", () => {
    input.value = input.defaultValue;
    show();
  });
  input.hidden = reset.hidden = false;
  show();
}
