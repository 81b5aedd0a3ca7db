// Loading plotly.js, and one plot's life: drawing, resizing and its WebGL context.

// A page gets about 16 WebGL contexts. Older 3-D plots become stills until pointed at.
const MAX_LIVE_SOLIDS = 5;
const shared = (globalThis.nbdebugShared ??= { plotly: null, solids: [] });

async function gunzip(bytes) {
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).text();
}

async function evaluatePlotly(bytes) {
  const source = await gunzip(bytes);
  const [module, theirs] = [{ exports: {} }, globalThis.Plotly];
  new Function("module", "exports", "define", source)(module, module.exports, undefined);
  // Leave the page's own plotly.js, or its absence, as it was.
  globalThis.Plotly = theirs;
  return module.exports;
}

class Plot {
  constructor(Plotly, element, handlers) {
    Object.assign(this, { Plotly, element, handlers, queue: Promise.resolve(), isLive: false });
    this.graph = element.appendChild(document.createElement("div"));
    this.graph.style.height = "100%";
    this.resizer = new ResizeObserver(() => this.enqueue(() => this.fit()));
    this.resizer.observe(element);
    element.addEventListener("pointerenter", () => this.still && this.draw(this.figure));
  }

  // Plotly calls on one element must not overlap.
  enqueue(work) {
    const done = this.queue.then(() => (this.isRemoved ? null : work()));
    this.queue = done.catch(() => {});
    return done;
  }

  async fit() {
    const width = this.element.clientWidth;
    if (this.isLive && width && width !== this.graph._fullLayout.width) await this.Plotly.relayout(this.graph, { width });
  }

  get camera() {
    return this.graph._fullLayout?.scene?._scene?.getCamera() ?? this.lastCamera;
  }

  draw(figure) {
    this.figure = figure;
    return this.enqueue(async () => {
      const isSolid = Boolean(figure.layout.scene);
      if (this.isLive && isSolid !== this.isSolid) this.release();
      if (isSolid) await this.claimContext();
      const size = { width: this.element.clientWidth || 400, height: this.element.clientHeight || 300 };
      const tools = isSolid ? ["resetCameraLastSave3d"] : ["lasso2d", "zoom2d", "pan2d", "resetScale2d"];
      const config = { displaylogo: false, modeBarButtons: [tools], showTips: false, scrollZoom: isSolid };
      if (figure.layout.selectdirection) config.displayModeBar = false;
      await this.Plotly.react(this.graph, figure.data, { ...figure.layout, ...size }, config);
      if (!this.isLive) {
        for (const [name, handler] of Object.entries(this.handlers)) this.graph.on(`plotly_${name}`, handler);
      }
      this.still?.remove();
      Object.assign(this, { isLive: true, isSolid, still: null });
    });
  }

  async claimContext() {
    shared.solids = [...shared.solids.filter((plot) => plot !== this), this];
    while (shared.solids.length > MAX_LIVE_SOLIDS) await shared.solids.shift().freeze();
  }

  freeze() {
    return this.enqueue(async () => {
      const scene = this.graph._fullLayout?.scene?._scene;
      if (!scene || shared.solids.includes(this)) return;
      this.figure.layout.scene.camera = this.lastCamera = scene.getCamera();
      const src = scene.toImage("png");
      this.release();
      this.still = this.element.appendChild(Object.assign(new Image(), { src, className: "nbdebug-still" }));
    });
  }

  release() {
    const gl = this.graph._fullLayout?.scene?._scene?.glplot?.gl;
    shared.solids = shared.solids.filter((plot) => plot !== this);
    this.Plotly.purge(this.graph);
    gl?.getExtension("WEBGL_lose_context")?.loseContext();
    this.isLive = false;
  }

  remove() {
    this.resizer.disconnect();
    this.enqueue(() => {
      this.release();
      this.isRemoved = true;
    });
  }
}
