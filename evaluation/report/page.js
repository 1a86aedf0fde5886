// Say when a table has columns out of sight, and print what is folded away.
"use strict";
const overflowWatcher = new ResizeObserver((entries) => {
  for (const { target } of entries) target.previousElementSibling.hidden = target.scrollWidth <= target.clientWidth;
});
for (const scroller of document.querySelectorAll(".scroll")) overflowWatcher.observe(scroller);

addEventListener("beforeprint", () => {
  for (const details of document.querySelectorAll("details:not([open])")) {
    details.open = true;
    addEventListener("afterprint", () => (details.open = false), { once: true });
  }
});
