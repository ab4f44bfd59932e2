/**
 * The .profraw of an instrumented WebAssembly module, with all that it has counted so far.
 * It may be called at any time: after a trap, or from a function that the module imports.
 *
 * @param {WebAssembly.Exports} exports the instance's exports
 * @param {WebAssembly.Memory} [memory] its memory, if that is imported
 * @returns {Uint8Array}
 */
export function capture(exports, memory = exports.memory) {
  const { __profmill_capture: descriptor, __stack_pointer: stack } = exports;
  if (!descriptor) throw new Error("the module was not linked with `profmill flags`");
  // The capture may grow the memory, which detaches any earlier view.
  const words = () => new Uint32Array(memory.buffer, descriptor.value >>> 0, 4);
  const [index, stackTop] = words();
  const ownStack = stack.value;
  stack.value = stackTop;
  const status = exports.__indirect_function_table.get(index)();
  stack.value = ownStack;
  const [, , start, length] = words();
  const bytes = new Uint8Array(memory.buffer, start, length).slice();
  if (status !== 0) throw new Error(`cannot take the profile: ${new TextDecoder().decode(bytes)}`);
  return bytes;
}
