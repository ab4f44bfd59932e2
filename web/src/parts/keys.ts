/** Whether a key is the page's to act on, and not part of some text or the browser's own. */
export function isShortcut(event: KeyboardEvent): boolean {
  const isTyping = event.target instanceof Element && event.target.matches("input, select");
  return !(isTyping || event.ctrlKey || event.metaKey || event.altKey);
}
