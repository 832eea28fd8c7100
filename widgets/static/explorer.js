import { kernelLink } from "./link.js";
import { mountExplorer } from "./shell.js";

export default {
  render({ model, el }) {
    const link = kernelLink(model);
    const unmount = mountExplorer(el, link);
    return () => {
      unmount();
      link.close();
    };
  },
};
