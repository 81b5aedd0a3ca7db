// The host in a notebook: the kernel sends the data, and plotly.js once for the page.

function ask(model, request) {
  return new Promise((resolve) => {
    const listen = (answer, buffers) => {
      if (answer !== request) return;
      model.off("msg:custom", listen);
      resolve(buffers[0]);
    };
    model.on("msg:custom", listen);
    model.send(request);
  });
}

// If the panel that asked for plotly.js goes away first, a waiting one asks again.
async function plotlyFor(model, removed) {
  for (;;) {
    shared.plotly ??= Promise.race([ask(model, "plotly"), removed]).then((bytes) => {
      if (!bytes) shared.plotly = null;
      return bytes && evaluatePlotly(bytes);
    });
    const library = await Promise.race([shared.plotly, removed.then(() => "removed")]);
    if (library) return library;
  }
}

function render({ model, el }) {
  const root = el.appendChild(document.createElement("div"));
  // A style rule also reaches a card that is attached later.
  const hideCard = make("style", {}, `.${CSS.escape(model.get("_card"))} { display: none; }`);
  let panel, onRemoved;
  let isRemoved = false;
  const removed = new Promise((resolve) => (onRemoved = resolve));
  if (!document.querySelector(`.${CSS.escape(model.get("_card"))}`)) root.innerHTML = model.get("_waiting");

  (async () => {
    const report = JSON.parse(await gunzip(await ask(model, "report")));
    const library = await plotlyFor(model, removed);
    if (isRemoved) return;
    panel = mountPanel(library, root, report, (positions) => {
      model.set("selection", positions);
      model.save_changes();
    });
    await panel.painted;
    if (!isRemoved) el.append(hideCard);
  })();

  return () => {
    isRemoved = true;
    onRemoved(null);
    hideCard.remove();
    panel?.remove();
  };
}

export default { render };
