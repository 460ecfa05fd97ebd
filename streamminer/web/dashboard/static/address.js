// All that a view depends on is in the address, as in #/rules?segment=s2&q=beer.

/** Give the page's name and its parameters. */
export function here() {
  const [, page, query] = location.hash.match(/^#\/([^?]*)\??(.*)/) ?? [];
  return { page: page || "overview", params: new URLSearchParams(query) };
}

/** Make a query string. An array repeats its name, and an empty value is left out. */
export function query(values) {
  const pairs = Object.entries(values).flatMap(([name, value]) =>
    [value]
      .flat()
      .filter(Boolean)
      .map((each) => [name, each]),
  );
  return pairs.length ? `?${new URLSearchParams(pairs)}` : "";
}

/** Link to a page, in the present segment. */
export function link(page, values = {}) {
  return `#/${page}${query({ segment: here().params.get("segment"), ...values })}`;
}

/** Link to this view with some parameters changed. Any change goes back to the first row. */
export function changed(values, page = here().page) {
  const { params } = here();
  const present = Object.fromEntries([...params.keys()].map((name) => [name, params.getAll(name)]));
  return link(page, { ...present, offset: null, ...values });
}

export function ruleLink({ antecedent, consequent }) {
  return link("rule", { antecedent, consequent });
}
