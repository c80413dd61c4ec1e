// Plotly is large, so only a page with a chart loads it.
let loading;

function loadPlotly() {
  loading ??= new Promise((onload) => {
    const script = Object.assign(document.createElement("script"), { src: document.body.dataset.plotly, onload });
    document.head.append(script);
  });
  return loading;
}

export async function drawCharts() {
  if (!document.querySelector(".chart")) return;
  await loadPlotly();
  for (const chart of document.querySelectorAll(".chart:not(.js-plotly-plot)")) {
    const { data, layout } = JSON.parse(chart.dataset.figure);
    Plotly.newPlot(chart, data, layout, { responsive: true, displayModeBar: false, showSendToCloud: false });
  }
}

document.addEventListener("click", async (event) => {
  const format = event.target.dataset.save;
  if (!format) return;
  await drawCharts();
  const chart = event.target.closest("figure").querySelector(".chart");
  const filename = JSON.parse(chart.dataset.figure).title.replace(/[^\w-]+/g, "-");
  const size = { width: chart.clientWidth, height: chart.clientHeight, scale: format === "png" ? 3 : 1 };
  Plotly.downloadImage(chart, { format, filename, ...size });
});
