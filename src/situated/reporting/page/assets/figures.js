"use strict";
const DATA = JSON.parse(document.getElementById("data").textContent);

const plain = (words) => words.replace(/[&<>$%]/g, (sign) => `&#${sign.charCodeAt(0)};`);
const short = (value) => String(Number(value.toPrecision(4)));

function draw(plot, figure) {
  const stamp = { text: "PROVISIONAL", xref: "paper", yref: "paper", x: 0.5, y: 0.5, showarrow: false, opacity: 0.3, font: { size: 34, color: "#1b1f24" } };
  const annotations = [...(figure.layout.annotations ?? []), ...(DATA.stamp ? [stamp] : [])];
  return Plotly.react(plot, figure.data, { ...figure.layout, annotations }, { displayModeBar: false, responsive: true });
}

// A saved figure takes along its title and every caveat that stands around it on the page.
async function saveAsSvg(figure) {
  const plot = figure.querySelector(".plot"), title = figure.querySelector("figcaption span").textContent;
  const width = Math.max(plot.clientWidth, 640), address = await Plotly.toImage(plot, { format: "svg", width, height: plot.clientHeight });
  const svg = new DOMParser().parseFromString(decodeURIComponent(address.slice(address.indexOf(",") + 1)), "image/svg+xml").documentElement;
  const notes = [DATA.stamp && `${DATA.stamp}.`, ...[...figure.querySelectorAll("p")].map((each) => each.textContent), DATA.caveat];
  const fitting = new RegExp(`\\S.{0,${Math.floor(width / 7)}}(?=\\s|$)|\\S+`, "g");
  let y = plot.clientHeight + 6;
  for (const [place, words] of [`${document.title}: ${title}`, ...notes.filter(Boolean)].entries()) {
    for (const textContent of words.match(fitting) ?? []) {
      const text = Object.assign(svg.ownerDocument.createElementNS(svg.namespaceURI, "text"), { textContent });
      for (const pair of Object.entries({ x: 12, y: (y += 16), style: `font: ${place ? "" : "bold"} 12px sans-serif` })) text.setAttribute(...pair);
      svg.append(text);
    }
  }
  for (const pair of Object.entries({ height: y + 12, viewBox: `0 0 ${width} ${y + 12}`, style: "background: white" })) svg.setAttribute(...pair);
  const href = URL.createObjectURL(new Blob([new XMLSerializer().serializeToString(svg)], { type: "image/svg+xml" }));
  Object.assign(document.createElement("a"), { href, download: `${title.replace(/[^\w.=-]+/g, "-").slice(0, 80)}.svg` }).click();
}

function offerAsSvg(figure) {
  figure.querySelector("button").addEventListener("click", () => saveAsSvg(figure));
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
