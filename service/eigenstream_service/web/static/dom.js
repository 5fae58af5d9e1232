// Building the page. Strings only ever become text nodes or attribute values, never markup.

export const byId = (id) => document.getElementById(id);

/** An element from "tag.class.class", its attributes and its children. False and null are left out. */
export function element(kind, attributes, ...children) {
  const [tag, ...classes] = kind.split(".");
  const node = document.createElement(tag);
  node.classList.add(...classes);
  for (const [name, value] of Object.entries(attributes)) setAttribute(node, name, value);
  node.append(...present(children));
  return node;
}

/** Make an element's children look like these. Nodes are reused, so that a refresh loses no click. */
export function show(id, ...children) {
  const parent = byId(id);
  const focused = parent.contains(document.activeElement) && document.activeElement.dataset.feature;
  patchChildren(parent, present(children).map((child) => (child instanceof Node ? child : new Text(child))));
  if (focused) {
    // The keyboard's place follows the feature, which may have changed rank.
    const buttons = [...parent.querySelectorAll("[data-feature]")];
    buttons.find((button) => button.dataset.feature === focused)?.focus({ preventScroll: true });
  }
}

const present = (children) => children.flat().filter((child) => child != null && child !== false);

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
