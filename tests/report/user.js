// What a user does to the timeline page. `part` is a position across it, from 0 to 1.
function place(trackName, part) {
  const box = canvas.getBoundingClientRect();
  const track = tracks.find((own) => own.name === trackName);
  return { clientX: box.left + margin + part * plotWidth(), clientY: box.top + track.y + 9 };
}

function hover(trackName, part) {
  canvas.dispatchEvent(new PointerEvent("pointermove", place(trackName, part)));
  return element("tip").style.display === "block" ? element("tip").textContent : "";
}

function wheel(part, deltaY) {
  canvas.dispatchEvent(new WheelEvent("wheel", { ...place("idle", part), deltaY, cancelable: true }));
}

function drag(pixels) {
  const start = place("idle", 0.1);
  canvas.dispatchEvent(new PointerEvent("pointerdown", start));
  canvas.dispatchEvent(new PointerEvent("pointermove", { ...start, clientX: start.clientX + pixels }));
  window.dispatchEvent(new PointerEvent("pointerup"));
}

function colourAt(trackName, part) {
  const box = canvas.getBoundingClientRect(), at = place(trackName, part);
  return pen.getImageData(at.clientX - box.left, at.clientY - box.top, 1, 1).data.slice(0, 3).join();
}

function strokes(action) {
  let count = 0;
  pen.fillRect = () => ++count;
  action();
  delete pen.fillRect;
  return count;
}
