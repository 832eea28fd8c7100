// Follows the host's light or dark theme: JupyterLab, VS Code, Colab, or the system's.

function hostIsDark() {
  const { body, documentElement } = document;
  if (body.dataset.jpThemeLight) return body.dataset.jpThemeLight === "false";
  if (body.dataset.vscodeThemeKind) return !body.dataset.vscodeThemeKind.includes("light");
  const colab = documentElement.getAttribute("theme");
  return colab ? colab === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
}

/** Returns a function that stops following. */
export function followTheme(root) {
  const apply = () => root.classList.toggle("irlens-dark", hostIsDark());
  const observer = new MutationObserver(apply);
  for (const host of [document.body, document.documentElement]) observer.observe(host, { attributes: true });
  const system = matchMedia("(prefers-color-scheme: dark)");
  system.addEventListener("change", apply);
  apply();
  return () => {
    observer.disconnect();
    system.removeEventListener("change", apply);
  };
}
