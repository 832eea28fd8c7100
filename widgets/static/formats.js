import { mountBits } from "./bit_view.js";
import { h, keepKeys } from "./dom.js";
import { mountNumberLine } from "./line_view.js";
import { kernelLink } from "./link.js";
import { mountAccumulator } from "./sum_view.js";
import { followTheme } from "./theme.js";

export default {
  render({ model, el }) {
    const link = kernelLink(model);
    const root = h("div.irlens.irlens-palette.formats");
    keepKeys(root);
    const mount = { bits: mountBits, number_line: mountNumberLine, accumulator: mountAccumulator }[
      link.get("_view").kind
    ];
    const { show } = mount(root, (changes) => link.ask("change", changes));
    link.watch(["_view"], () => show(link.get("_view")));
    el.append(root);
    const stopFollowing = followTheme(root);
    return () => {
      stopFollowing();
      link.close();
    };
  },
};
