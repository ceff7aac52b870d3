// Building the page. Text is only ever set as text, so nothing from a record can become markup.

export const $ = (id) => document.getElementById(id);

export function element(tag, className = "", ...children) {
  const made = document.createElement(tag);
  made.className = className;
  made.append(...children);
  return made;
}

export function tableRow(className, heading, ...cells) {
  return element("tr", className, element("th", "", heading), ...cells.map((cell) => element("td", "", ...[cell].flat())));
}

let hideProblem;

export function showProblem(error) {
  $("problem").textContent = error.message;
  $("problem").hidden = false;
  clearTimeout(hideProblem);
  hideProblem = setTimeout(() => ($("problem").hidden = true), 5000);
}
