// Each frame is an image whose `data-at` holds its position on every slider, or null where a slider does not apply.
const sliders = [...document.querySelectorAll(".player input")];
const frames = [...document.querySelectorAll(".player img")].map((image) => ({image, at: JSON.parse(image.dataset.at)}));

function show(shown) {
  for (const frame of frames) frame.image.hidden = frame !== shown;
  document.querySelector(".player .caption").textContent = shown.image.alt;
  sliders.forEach((slider, axis) => {
    const position = shown.at[axis];
    slider.disabled = position === null;
    if (position !== null) slider.value = position;
    const text = position === null ? "does not apply" : JSON.parse(slider.dataset.values)[position];
    slider.previousElementSibling.textContent = text;
    slider.setAttribute("aria-valuetext", text);
  });
}

// A grid may have gaps, so the other sliders move as little as they must to reach a frame.
function nearest(moved) {
  const distance = ({at}) =>
    sliders.reduce((sum, slider, axis) => sum + Math.abs((at[axis] ?? slider.value) - slider.value), 0);
  return frames
    .filter(({at}) => at[moved] === sliders[moved].valueAsNumber)
    .reduce((best, frame) => (distance(frame) < distance(best) ? frame : best));
}

sliders.forEach((slider, axis) => slider.addEventListener("input", () => show(nearest(axis))));
show(frames.find(({image}) => !image.hidden));
