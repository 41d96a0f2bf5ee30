"use strict";
// Draws the page's figures with Plotly, saves them as SVG, and readies them for printing.

// What lies across each figure of unfinished evidence.
const WATERMARK = {
  text: "PROVISIONAL",
  xref: "paper",
  yref: "paper",
  x: 0.5,
  y: 0.5,
  showarrow: false,
  opacity: 0.3,
  font: { size: 34, color: INK },
};

// The sizes of a saved figure and of the text under it, in pixels.
const SAVED = { leastWidth: 640, margin: 12, gapAboveText: 6, lineHeight: 16, characterWidth: 7 };
const LONGEST_FILE_NAME = 80;

// Draws a figure into an element, in place of any that it has. Returns a promise that settles once it is drawn.
function drawFigure(plot, figure) {
  const annotations = [...(figure.layout.annotations ?? [])];
  if (DATA.stamp) annotations.push({ ...WATERMARK });
  const layout = { ...figure.layout, annotations };
  return Plotly.react(plot, figure.data, layout, { displayModeBar: false, responsive: true });
}

// Makes the button of a `figure` element save it.
function offerAsSvg(figure) {
  figure.querySelector("button").addEventListener("click", () => saveAsSvg(figure));
}

// Downloads a `figure` element as SVG. It takes along its title, and every caveat that stands around it on the page.
async function saveAsSvg(figure) {
  const plot = figure.querySelector(".plot");
  const title = figure.querySelector("figcaption span").textContent;
  const width = Math.max(plot.clientWidth, SAVED.leastWidth);
  const svg = await renderAsSvg(plot, width);

  let bottom = plot.clientHeight + SAVED.gapAboveText;
  bottom = appendParagraph(svg, `${document.title}: ${title}`, { top: bottom, width, weight: "bold" });
  for (const note of notesOf(figure)) {
    bottom = appendParagraph(svg, note, { top: bottom, width, weight: "" });
  }
  const height = bottom + SAVED.margin;
  svg.setAttribute("height", height);
  svg.setAttribute("viewBox", `0 0 ${width} ${height}`);
  svg.setAttribute("style", "background: white");

  const file = new Blob([new XMLSerializer().serializeToString(svg)], { type: "image/svg+xml" });
  const stem = title.replace(/[^\w.=-]+/g, "-").slice(0, LONGEST_FILE_NAME);
  makeElement("a", { href: URL.createObjectURL(file), download: `${stem}.svg` }).click();
}

// Gives the root element of a new SVG document that shows a plot.
async function renderAsSvg(plot, width) {
  const dataUrl = await Plotly.toImage(plot, { format: "svg", width, height: plot.clientHeight });
  const source = decodeURIComponent(dataUrl.slice(dataUrl.indexOf(",") + 1));
  return new DOMParser().parseFromString(source, "image/svg+xml").documentElement;
}

// Lists the texts that must go with a figure: any stamp, its own notes, and the page's caveat.
function notesOf(figure) {
  const notes = [];
  if (DATA.stamp) notes.push(`${DATA.stamp}.`);
  for (const paragraph of figure.querySelectorAll("p")) notes.push(paragraph.textContent);
  notes.push(DATA.caveat);
  return notes.filter(Boolean);
}

// Adds some words to an SVG below `top`, broken at spaces to fit the width. Returns the baseline of the last line.
function appendParagraph(svg, words, { top, width, weight }) {
  const mostCharacters = Math.floor(width / SAVED.characterWidth);
  const lineOrLongWord = new RegExp(`\\S.{0,${mostCharacters}}(?=\\s|$)|\\S+`, "g");
  let baseline = top;
  for (const line of words.match(lineOrLongWord) ?? []) {
    baseline += SAVED.lineHeight;
    const text = svg.ownerDocument.createElementNS(svg.namespaceURI, "text");
    text.textContent = line;
    text.setAttribute("x", SAVED.margin);
    text.setAttribute("y", baseline);
    text.setAttribute("style", `font: ${weight} 12px sans-serif`);
    svg.append(text);
  }
  return baseline;
}

// Unfolds all details, and lets each drawing scale to the paper, since Plotly cannot redraw while printing.
function prepareToPrint() {
  for (const details of document.querySelectorAll("details")) details.open = true;
  for (const svg of document.querySelectorAll(".main-svg")) {
    svg.setAttribute("viewBox", `0 0 ${svg.getAttribute("width")} ${svg.getAttribute("height")}`);
  }
}

// Hands the drawings' sizes back to Plotly.
function restoreAfterPrinting() {
  for (const svg of document.querySelectorAll(".main-svg")) svg.removeAttribute("viewBox");
}

for (const plot of document.querySelectorAll("[data-figure]")) {
  drawFigure(plot, DATA.figures[plot.dataset.figure]);
  offerAsSvg(plot.closest("figure"));
}
addEventListener("beforeprint", prepareToPrint);
addEventListener("afterprint", restoreAfterPrinting);
