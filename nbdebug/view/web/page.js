// The host in an exported page: the data and plotly.js are in the file.

const byId = (id) => document.getElementById(id);
const packed = Uint8Array.from(atob(byId("plotly").textContent), (letter) => letter.charCodeAt(0));
const report = JSON.parse(byId("report").textContent);
const library = await evaluatePlotly(packed);
byId("card").hidden = true;
mountPanel(library, byId("panel"), report, () => {}).painted.catch((error) => {
  byId("card").hidden = false;
  throw error;
});
