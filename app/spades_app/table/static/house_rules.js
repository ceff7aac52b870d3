// The numbers in the New game dialog with which the person adjusts the chosen rules.

import { $, element } from "./dom.js";

const fields = []; // { name, standard: the option's value under the standard rules, input, isTyped }
let shownRules = null;

export function addField({ name, label, standard, min, max }) {
  const input = Object.assign(element("input"), { id: name, type: "number", min, max, required: true });
  const field = { name, standard, input, isTyped: false };
  input.oninput = () => (field.isTyped = input.value !== "");
  $("house").append(element("label", "", `${label} `, input));
  fields.push(field);
}

// A typed number outlasts a change of rules, unless the new rules have their own value for it. Choosing joker-deuce
// asks for its least bid, and says nothing about the target score.
export function fillFields(rules) {
  if (rules.name === shownRules?.name) return;
  shownRules = rules;
  for (const field of fields) {
    const value = rules.options[field.name];
    if (value !== field.standard) field.isTyped = false;
    if (!field.isTyped) field.input.value = value;
  }
}

// The browser points out the first field that is wrong.
export const checkFields = () => fields.every(({ input }) => input.reportValidity());

export const fieldValues = () => Object.fromEntries(fields.map(({ name, input }) => [name, Number(input.value)]));
