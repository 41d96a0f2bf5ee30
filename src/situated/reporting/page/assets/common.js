"use strict";
// What all of the page's scripts share. page/shell.py gives the order in which they run.

// The page's data, whose keys `PageData` in page/records.py explains.
const DATA = JSON.parse(document.getElementById("data").textContent);

// The same colours as in charts/drawing.py.
const INK = "#1b1f24";
const GREY = "#6a737d";
const LIGHT_GREY = "#b8bec6";
const RULE = "#e3e6ea";
const SKY = "#56b4e9";
const RED = "#d55e00";
const GREEN = "#009e73";
// The ground of a picture.
const PALE = "#f1f2f4";

// Gives the colour that stands for an outcome in every figure.
function colourOf(outcome) {
  const [colour] = DATA.looks[outcome];
  return colour;
}

// Escapes a user's text for a figure, since Plotly reads tags, dollar signs and %{...} in a label.
function escapeForPlotly(words) {
  return words.replace(/[&<>$%]/g, (sign) => `&#${sign.charCodeAt(0)};`);
}

// Writes a number to four significant figures, without trailing zeros.
function formatNumber(value) {
  return String(Number(value.toPrecision(4)));
}

// Lists `count` whole numbers, from `first` upwards.
function range(count, first = 0) {
  return Array.from({ length: count }, (_, place) => first + place);
}

// Lists the distinct values of a list, in the order in which they first come.
function distinct(values) {
  return [...new Set(values)];
}

// Decodes an array that `pack` in page/signals.py wrote.
function unpack(base64) {
  const bytes = Uint8Array.from(atob(base64), (character) => character.charCodeAt(0));
  return new Float32Array(bytes.buffer);
}

// Makes an HTML element. A child that is a string becomes text, never markup.
function makeElement(tag, properties = {}, ...children) {
  const element = document.createElement(tag);
  Object.assign(element, properties);
  element.append(...children);
  return element;
}
