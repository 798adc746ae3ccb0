// Moving between positions: by buttons, keys, the scrubber, the address, or playing.

const PLAY_MILLISECONDS = steps.length > 40 ? 700 : 1800;
let current, player, addressUpdate;

function show(position) {
  const isFirst = current === undefined;
  current = Math.max(0, Math.min(END, position));
  const node = stepAt(current)?.node;
  showGraph(current);
  showStep(current);
  showQueue(current);
  showTimeline(current);
  showLine(node?.line ?? node?.arrivals.at(-1)?.source.line ?? pass.line, !node || node.line);
  camera.follow((node ?? steps.at(current ? -1 : 0).node).box, !isFirst);
  const words = node ? `Step ${current} of ${steps.length}` : current ? "End" : "Start";
  byId("position").textContent = words;
  byId("scrubber").ariaValueText = node ? `${words}: ${node.name}` : words;
  byId("first").ariaDisabled = byId("back").ariaDisabled = current === 0;
  byId("last").ariaDisabled = byId("next").ariaDisabled = current === END;
  // Browsers refuse a page that rewrites its address as fast as a key repeats.
  clearTimeout(addressUpdate);
  addressUpdate = setTimeout(() => history.replaceState(null, "", `#step=${current}`), 100);
}

function pause() {
  player = clearInterval(player);
  byId("play").textContent = "Play";
}

function go(position) {
  pause();
  show(position);
}

function togglePlay() {
  if (player) return pause();
  const advance = () => (current + 1 === END ? go(END) : show((current + 1) % (END + 1)));
  player = setInterval(advance, PLAY_MILLISECONDS);
  byId("play").textContent = "Pause";
  advance();
}

function goToAddress() {
  go(Number(location.hash.match(/^#step=(\d+)$/)?.[1] ?? 0));
}

// Each button's id, its keys, and what it does.
const ACTIONS = [
  ["first", ["Home"], () => go(0)],
  ["back", ["ArrowLeft"], () => go(current - 1)],
  ["next", ["ArrowRight"], () => go(current + 1)],
  ["last", ["End"], () => go(END)],
  ["play", [" "], togglePlay],
  ["zoom-in", ["+", "="], () => camera.zoom(1.25)],
  ["zoom-out", ["-"], () => camera.zoom(0.8)],
  ["fit", ["f", "F"], () => camera.toggleFit()],
];

function onKey(event) {
  const pressesControl = event.key === " " && event.target.matches("button, summary");
  const [, , action] = ACTIONS.find(([, keys]) => keys.includes(event.key)) ?? [];
  if (!action || pressesControl || event.ctrlKey || event.metaKey || event.altKey) return;
  event.preventDefault();
  action();
}

for (const [id, , action] of ACTIONS) byId(id).addEventListener("click", action);
filled(byId("scrubber"), { max: END, input: (event) => go(event.target.valueAsNumber) }, []);
addEventListener("keydown", onKey);
addEventListener("hashchange", goToAddress);
addEventListener("resize", () => {
  camera.reset();
  camera.follow(camera.followed, false);
});

document.title = `${pass.title}: the backward pass`;
drawGraph();
drawModules();
camera.reset();
goToAddress();
