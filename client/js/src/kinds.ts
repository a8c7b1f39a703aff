/** Such as "Map". Unlike instanceof, it also knows the objects of another frame or context. */
export function tagOf(value: object): string {
  return Object.prototype.toString.call(value).slice("[object ".length, -1);
}

export function isBinary(value: object): value is ArrayBufferView | ArrayBufferLike {
  return ArrayBuffer.isView(value) || tagOf(value).endsWith("ArrayBuffer");
}

/** The content of what holds bytes, and not numbers of another size or sign. */
export function bytesOf(value: ArrayBufferView | ArrayBufferLike): Uint8Array | undefined {
  if (!ArrayBuffer.isView(value)) return new Uint8Array(value);
  return /^(Uint8|DataView)/.test(tagOf(value)) ? new Uint8Array(value.buffer, value.byteOffset, value.byteLength) : undefined;
}

export function isPromise(value: unknown): boolean {
  return typeof value === "object" && value !== null && "then" in value && typeof value.then === "function";
}
