/** After a trap, as when memory runs out, nothing in the module can be trusted. */
export function rethrowIfFatal(error: unknown): void {
  if (error instanceof WebAssembly.RuntimeError) throw error;
}
