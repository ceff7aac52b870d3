// Building the page. Text is only ever set as text, so nothing from a record can become markup.

const PROBLEM_MS = 8000;

export const $ = (id) => document.getElementById(id);
export const openDialog = () => document.querySelector("dialog[open]");

export function element(tag, className = "", ...children) {
  const node = document.createElement(tag);
  node.className = className;
  node.append(...children);
  return node;
}

// A name of any length. The styles cut it to fit, and its tooltip has all of it.
export function clipped(tag, className, text) {
  const node = element(tag, `${className} clipped`, text);
  node.title = text;
  return node;
}

// A cell is one child, or a list of them.
export function tableRow(className, heading, cells) {
  const drawnCells = cells.map((cell) => element("td", "", ...[cell].flat()));
  return element("tr", className, element("th", "", heading), ...drawnCells);
}

export async function allDialogsClosed() {
  while (openDialog()) {
    await new Promise((closed) => openDialog().addEventListener("close", closed, { once: true }));
  }
}

let problemTimer;

export function showProblem(error) {
  $("problem").textContent = error.message;
  $("problem").hidden = false;
  clearTimeout(problemTimer);
  problemTimer = setTimeout(() => ($("problem").hidden = true), PROBLEM_MS);
}
