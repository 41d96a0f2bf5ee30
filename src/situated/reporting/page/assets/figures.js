"use strict";
const DATA = JSON.parse(document.getElementById("data").textContent);

function draw(plot, figure) {
  return Plotly.react(plot, figure.data, figure.layout, { displayModeBar: false, responsive: true });
}

function offerAsSvg(figure) {
  figure.querySelector("button").addEventListener("click", () => {
    const plot = figure.querySelector(".plot");
    const filename = figure.querySelector("figcaption span").textContent.replace(/[^\w.=-]+/g, "-").slice(0, 80);
    Plotly.downloadImage(plot, { format: "svg", filename, width: plot.clientWidth, height: plot.clientHeight });
  });
}

for (const plot of document.querySelectorAll("[data-figure]")) {
  draw(plot, DATA.figures[plot.dataset.figure]);
  offerAsSvg(plot.closest("figure"));
}

addEventListener("beforeprint", () => {
  for (const details of document.querySelectorAll("details")) details.open = true;
  for (const svg of document.querySelectorAll(".main-svg")) {
    svg.setAttribute("viewBox", `0 0 ${svg.getAttribute("width")} ${svg.getAttribute("height")}`);
  }
});
addEventListener("afterprint", () => {
  for (const svg of document.querySelectorAll(".main-svg")) svg.removeAttribute("viewBox");
});
