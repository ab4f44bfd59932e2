import type { RefObject, VNode } from "preact";
import { useLayoutEffect } from "preact/hooks";

interface Props {
  /** The element, whose shadow root has the markup. */
  host: RefObject<HTMLDivElement | null>;
  label: string;
  html: string;
  sheet: CSSStyleSheet;
  /** A plain click on a link, with the link's `href` as written. */
  onFollow: (href: string) => void;
  /** Any other click. */
  onPress?: (event: MouseEvent) => void;
  onKeyDown?: (event: KeyboardEvent) => void;
}

/**
 * Shows one of the analyzer's HTML components, as the static report has them. A shadow root keeps
 * its style sheet and the page's apart.
 */
export function Component({
  host,
  label,
  html,
  sheet,
  onFollow,
  onPress,
  onKeyDown,
}: Props): VNode {
  useLayoutEffect(() => {
    if (!host.current) return;
    const root = host.current.shadowRoot ?? host.current.attachShadow({ mode: "open" });
    const content = Object.assign(document.createElement("div"), { className: "coverage" });
    // eslint-disable-next-line no-restricted-syntax -- The analyzer has escaped all text in it.
    content.innerHTML = html;
    root.adoptedStyleSheets = [sheet];
    root.replaceChildren(content);
  }, [html, sheet]);

  const onClick = (event: MouseEvent): void => {
    const anchor = event.composedPath().find((target) => target instanceof HTMLAnchorElement);
    const href = anchor?.getAttribute("href");
    if (!href) return onPress?.(event);
    if (anchor?.dataset.file && (event.ctrlKey || event.metaKey)) return;
    event.preventDefault();
    onFollow(href);
  };
  return (
    <div
      ref={host}
      class="scroller component"
      role="region"
      aria-label={label}
      tabIndex={0}
      onClick={onClick}
      onKeyDown={onKeyDown}
    />
  );
}
