(onPaper) => {
  // Firefox cannot be told to lay a window out for print, so the style sheet's two media change places.
  for (const { media } of onPaper ? document.styleSheets[0].cssRules : []) {
    if (media) media.mediaText = media.mediaText.replace(/print|screen/, (m) => (m == "print" ? "screen" : "print"));
  }
  const faults = new Set(), page = document.documentElement, range = document.createRange();
  const lines = () => new Set([...range.getClientRects()].map((box) => Math.round(box.top))).size;
  if (page.scrollWidth > page.clientWidth) faults.add("the page scrolls sideways");

  const texts = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT);
  for (let node; (node = texts.nextNode()); ) {
    const parent = node.parentElement, text = node.data.trim();
    range.selectNodeContents(node);
    const box = range.getBoundingClientRect();
    if (!text || !box.width || !parent.checkVisibility()) continue;

    // Only a matrix may scroll, and only on a screen.
    const scrolls = !onPaper && parent.closest(".scrolls:has(.matrix)");
    for (const holder of [parent.closest("svg, td, th, dd, dt, li"), scrolls ? null : page]) {
      const edges = holder?.getBoundingClientRect();
      if (edges && (box.left < edges.left - 2 || box.right > edges.right + 2)) faults.add(`spills: ${text}`);
    }
    if (parent.closest("svg, .upright thead")) continue;
    if (text.includes("…") && !parent.closest(".matrix thead")) faults.add(`shortened: ${text}`);
    if (!parent.closest("table, dl")) continue;
    if (lines() > 2 + text.length / 10) faults.add(`squeezed: ${text}`);
    for (const word of node.data.matchAll(/(?<![\w.,])[\w.,]{2,18}(?![\w.,])/g)) {
      range.setStart(node, word.index);
      range.setEnd(node, word.index + word[0].length);
      if (lines() > 1) faults.add(`broken: ${word[0]}`);
    }
  }
  return [...faults];
}
