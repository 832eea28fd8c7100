// A view's line to its data: synced state, and questions with answers. report_link.js has the same shape.

export function kernelLink(model) {
  const waiting = new Map();
  const listeners = [];
  const watchers = [];
  const changed = new Set();
  const viewId = Math.random().toString(36).slice(2);
  let questions = 0;

  function listen(event, listener) {
    model.on(event, listener);
    listeners.push([event, listener]);
  }

  /** One message's changes come in any order, so they are gathered, and watchers run in the order that they began. */
  function noteChange(name) {
    changed.add(name);
    queueMicrotask(() => {
      const due = watchers.filter(([names]) => names.some((each) => changed.has(each)));
      changed.clear();
      for (const [, listener] of due) listener();
    });
  }

  listen("msg:custom", (answer, buffers) => {
    const promise = waiting.get(answer.id);
    waiting.delete(answer.id);
    if (answer.error) promise?.reject(new Error(answer.error));
    else promise?.resolve(buffers?.length ? { ...answer.data, buffers: buffers.map(ownBuffer) } : answer.data);
  });

  return {
    isLive: true,
    get: (name) => model.get(name),
    set(name, value) {
      model.set(name, value);
      model.save_changes();
    },
    /** Calls `listener` now, and whenever one of the named values changes. */
    watch(names, listener) {
      for (const name of names) listen(`change:${name}`, () => noteChange(name));
      watchers.push([names, listener]);
      listener();
    },
    ask(name, parameters = {}) {
      const id = `${viewId}-${questions++}`;
      model.send({ id, name, parameters });
      return new Promise((resolve, reject) => waiting.set(id, { resolve, reject }));
    },
    close() {
      for (const [event, listener] of listeners) model.off(event, listener);
    },
  };
}

/** Typed arrays need an aligned start, which a view into a message lacks. */
function ownBuffer(view) {
  return view.buffer.slice(view.byteOffset, view.byteOffset + view.byteLength);
}
