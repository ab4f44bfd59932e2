import type { VNode } from "preact";
import { useEffect, useLayoutEffect, useState } from "preact/hooks";

import { isShortcut } from "./parts/keys";
import { adjust, go } from "./state/address";
import { open, openBaseline } from "./state/changes";
import { fromDrop } from "./state/picked";
import { Header } from "./views/header";
import { availableViews, currentView } from "./views/index";
import { Notices, ProgressBar } from "./views/notices";

export function App(): VNode {
  const isDragging = useDrops();
  useShortcuts();
  const { name, title, Content } = currentView();
  return (
    <div class={isDragging ? `app dragging over-${name}` : "app"}>
      <Header />
      <main aria-label={title}>
        <Notices />
        <Content />
      </main>
      <ProgressBar />
    </div>
  );
}

/** Takes files dropped anywhere, and returns whether some are over the page. */
function useDrops(): boolean {
  const [isDragging, setDragging] = useState(false);
  useLayoutEffect(() => {
    const hasFiles = (event: DragEvent): boolean => !!event.dataTransfer?.types.includes("Files");
    // A drop just after the pointer enters an element, or one appears under it, goes by `dragenter`.
    document.ondragenter = document.ondragover = (event) => {
      if (!hasFiles(event)) return;
      event.preventDefault();
      setDragging(true);
    };
    document.ondragleave = (event) => {
      if (!event.relatedTarget) setDragging(false);
    };
    document.ondrop = (event) => {
      if (!event.dataTransfer || !hasFiles(event)) return;
      event.preventDefault();
      setDragging(false);
      (currentView().name === "compare" ? openBaseline : open)(fromDrop(event.dataTransfer));
    };
  }, []);
  return isDragging;
}

function useShortcuts(): void {
  useEffect(() => {
    document.onkeydown = (event) => {
      if (!isShortcut(event)) return;
      const view = availableViews()[Number(event.key) - 1];
      if (view) go({ view: view.name });
      else if (event.key === "/") document.querySelector<HTMLElement>(".search input")?.focus();
      else if (event.key === "Escape" && !document.querySelector(":popover-open")) {
        adjust({ function: null });
      } else return;
      event.preventDefault();
    };
  }, []);
}
