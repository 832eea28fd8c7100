// Stands in for the kernel in a saved report, from answers that were worked out in advance. See link.js.

const NOT_SAVED = "This part is not in the report. Open the module in a notebook to see it.";

function saved(answer) {
  if (!answer) throw new Error(NOT_SAVED);
  return answer;
}

function decoded(base64) {
  return Uint8Array.from(atob(base64), (character) => character.charCodeAt(0)).buffer;
}

export function reportLink({ strip, pages, step, overlay }) {
  const state = { step, overlay, rewrite: -1, selected: null, _strip: strip, _activity: {}, _selection: {} };
  const listeners = [];
  const page = () => pages.findLast((each, index) => each && index <= state.step);
  const node = (path) => (Object.hasOwn(page().nodes, path) ? page().nodes[path] : undefined);

  function change(values) {
    Object.assign(state, values);
    for (const [names, listener] of listeners) if (names.some((name) => name in values)) listener();
  }

  /** The first picture in which these groups are all open. */
  function pictureWith(keys) {
    return [state._picture, ...Object.values(page().pictures)].find((picture) =>
      keys.every((key) => picture.opened.includes(key)),
    );
  }

  function select(path) {
    const selection = node(path)?.selection ?? {};
    const way = (selection.crumbs ?? []).map(([key]) => key).filter((key) => key !== `g${selection.key}`);
    const picture = pictureWith(way) ?? state._picture;
    change({ selected: path, _selection: selection, ...(picture !== state._picture && { _picture: picture }) });
  }

  function turnTo(index) {
    state.step = index;
    const _selection = node(state.selected)?.selection ?? {};
    change({ step: index, _selection, _picture: page().pictures[""], _status: { ...page().status, revision: index } });
  }

  const answers = {
    text: () => page().text,
    diff: () => page().diff,
    rules: () => page().rules,
    op: ({ path }) => saved(node(path)).op,
    verifier: ({ path }) => saved(node(path)?.verifier),
    tile({ path, result }) {
      const { data, buffers } = saved(node(path)?.tiles[result]);
      return { ...data, buffers: buffers.map(decoded) };
    },
    open({ key, is_open: isOpen }) {
      const { pictures, parents } = page();
      change({ _picture: isOpen ? saved(pictures[key]) : (pictures[parents[key]] ?? pictures[""]) });
    },
    search({ query }) {
      const isPattern = /^\/.+\/$/.test(query);
      const words = query.toLowerCase().split(/\s+/);
      const fits = (text) =>
        isPattern
          ? new RegExp(query.slice(1, -1), "i").test(text)
          : words.every((word) => text.toLowerCase().includes(word));
      const matches = Object.entries(page().nodes)
        .map(([path, { description }]) => [path, description])
        .filter(([, text]) => fits(text));
      return { count: matches.length, matches: matches.slice(0, 200) };
    },
  };

  turnTo(step);
  return {
    isLive: false,
    get: (name) => state[name],
    set: (name, value) =>
      name === "step" ? turnTo(value) : name === "selected" ? select(value) : change({ [name]: value }),
    watch(names, listener) {
      listeners.push([names, listener]);
      listener();
    },
    ask: async (name, parameters) => answers[name](parameters),
  };
}
