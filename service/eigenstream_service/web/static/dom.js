// Building the page. Strings only ever become text nodes or attribute values, never markup.

export const byId = (id) => document.getElementById(id);

// Joiners belong in emoji and in scripts such as Persian, and tag characters in flags. Elsewhere they only hide.
const NEEDED = /(?<=[^\x00-\x7f])[\u200c\u200d]|\u{1f3f4}[\u{e0020}-\u{e007f}]+/u;
const INVISIBLE = new RegExp(`(${NEEDED.source})|[\\p{Cc}\\p{Cf}\\p{Zl}\\p{Zp}]`, "gu");

/** Invisible characters are spelled out: a direction override could pass one name off as another. */
export const visible = (text) =>
  text.replace(INVISIBLE, (char, needed) => needed ?? `\\u{${char.codePointAt(0).toString(16)}}`);

/** An element from "tag.class.class", its attributes and its children. False and null are left out. */
export function element(kind, attributes, ...children) {
  const [tag, ...classes] = kind.split(".");
  const node = document.createElement(tag);
  node.classList.add(...classes);
  for (const [name, value] of Object.entries(attributes)) setAttribute(node, name, value);
  node.append(...nodes(children));
  return node;
}

/** Make an element's children look like these. Nodes are reused, so that a refresh loses no click. */
export function show(id, ...children) {
  const parent = byId(id);
  const focused = parent.contains(document.activeElement) && actionOf(document.activeElement);
  patchChildren(parent, nodes(children));
  if (!focused || actionOf(document.activeElement) === focused) return;
  // The keyboard's place follows its button as rows reorder, and never passes to another row's.
  parent.tabIndex = -1;
  (findButton(parent, focused) ?? parent).focus({ preventScroll: true });
}

/** What a button does and to what, as one string. */
export const actionOf = (node) => node.dataset.action && `${node.dataset.action} ${node.dataset.key}`;

export const findButton = (parent, action) =>
  [...parent.querySelectorAll("[data-action]")].find((button) => actionOf(button) === action);

const nodes = (children) =>
  children
    .flat(Infinity)
    .filter((child) => child != null && child !== false)
    .map((child) => (child instanceof Node ? child : new Text(visible(child))));

function setAttribute(node, name, value) {
  if (value == null) node.removeAttribute(name);
  // The content security policy forbids the style attribute, but not the style object.
  else if (name === "style") node.style.cssText = value;
  else node.setAttribute(name, value);
}

function patchChildren(parent, wanted) {
  while (parent.childNodes.length > wanted.length) parent.lastChild.remove();
  wanted.forEach((fresh, index) => {
    const old = parent.childNodes[index];
    if (!old) parent.append(fresh);
    else if (old.nodeName !== fresh.nodeName) old.replaceWith(fresh);
    else if (old instanceof Element) patch(old, fresh);
    else if (old.data !== fresh.data) old.data = fresh.data;
  });
}

function patch(old, fresh) {
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (old.getAttribute(name) !== value) setAttribute(old, name, value);
  }
  patchChildren(old, [...fresh.childNodes]);
}
