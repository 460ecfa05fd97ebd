// Making elements, and bringing those on the page up to date. No string is ever read as markup.

const present = (value) => value !== null && value !== undefined && value !== false;

/** Make an element, such as `h("a.button", { href }, "Save")`. Strings become text. */
export function h(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  const attributes = children[0]?.constructor === Object ? children.shift() : {};
  for (const [name, value] of Object.entries(attributes)) {
    if (name === "style") Object.assign(element.style, value);
    else if (present(value)) element.setAttribute(name, value);
  }
  if (classes.length) element.classList.add(...classes);
  element.append(...children.flat(Infinity).filter(present));
  return element;
}

/** Give `parent` the children of `model`, keeping the nodes that it has, and so the focus. */
export function patch(parent, model) {
  const old = new Map([...parent.childNodes].map((node, at) => [keyOf(node, at), node]));
  const nodes = [...model.childNodes].map((node, at) => {
    const kept = old.get(keyOf(node, at));
    old.delete(keyOf(node, at));
    return kept ? update(kept, node) : node;
  });
  const wanted = new Set(nodes);
  for (const node of [...parent.childNodes]) if (!wanted.has(node)) node.remove();
  // A node that is moved loses the focus, so the others move around that one.
  nodes.reduceRight((next, node) => {
    const placed = node.parentNode === parent && node.nextSibling === next;
    if (!placed && !node.contains(document.activeElement)) parent.insertBefore(node, next);
    return node;
  }, null);
}

function keyOf(node, at) {
  return `${node.nodeName} ${node.dataset?.key ?? at}`;
}

function update(node, model) {
  if (node.nodeType === Node.TEXT_NODE) {
    if (node.data !== model.data) node.data = model.data;
  } else if (model.figure) {
    node.figure = model.figure; // What is inside belongs to the chart library.
    node.ariaLabel = model.ariaLabel;
  } else {
    const { value } = model;
    copyAttributes(node, model);
    patch(node, model);
    // Only a field with a name has its value in the address, and so in the model.
    if (node.matches("input[name], select") && node.value !== value) node.value = value;
  }
  return node;
}

function copyAttributes(node, model) {
  for (const name of node.getAttributeNames()) {
    // Whether a details element is open is for the user to say.
    if (name !== "open" && !model.hasAttribute(name)) node.removeAttribute(name);
  }
  for (const { name, value } of model.attributes) {
    if (node.getAttribute(name) === value) continue;
    // The content security policy allows styles from script, but not as attributes.
    if (name === "style") node.style.cssText = value;
    else node.setAttribute(name, value);
  }
}
