// Bytes as text, in the ways that both browsers and Node have.

const decoder = new TextDecoder("utf-8", { ignoreBOM: true });
const nodeBuffer = (globalThis as { Buffer?: BufferConstructor }).Buffer;
const hexDigits = new TextEncoder().encode("0123456789abcdef");
const base64Digits = new TextEncoder().encode("ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/");

export function fromUTF8(data: Uint8Array): string {
  return decoder.decode(data);
}

export function toHex(data: Uint8Array): string {
  const text = new Uint8Array(2 * data.length);
  for (let i = 0; i < data.length; i++) {
    text[2 * i] = hexDigits[data[i] >> 4];
    text[2 * i + 1] = hexDigits[data[i] & 15];
  }
  return fromUTF8(text);
}

export function fromHex(text: unknown): Uint8Array | undefined {
  if (typeof text !== "string" || text.length % 2 || /[^0-9a-f]/i.test(text)) return undefined;
  return Uint8Array.from({ length: text.length / 2 }, (_, i) => parseInt(text.slice(2 * i, 2 * i + 2), 16));
}

export function toBase64(data: Uint8Array): string {
  const { toBase64: builtIn } = data as { toBase64?: () => string };
  if (builtIn) return builtIn.call(data);
  if (nodeBuffer) return nodeBuffer.from(data.buffer, data.byteOffset, data.length).toString("base64");
  const text = new Uint8Array(4 * Math.ceil(data.length / 3));
  for (let i = 0, at = 0; i < data.length; i += 3) {
    const group = (data[i] << 16) | (data[i + 1] << 8) | data[i + 2]; // beyond the end, undefined counts as 0
    for (let shift = 18; shift >= 0; shift -= 6) text[at++] = base64Digits[(group >> shift) & 63];
  }
  return fromUTF8(text.fill("=".charCodeAt(0), Math.ceil((4 * data.length) / 3)));
}

export function fromBase64(text: unknown): Uint8Array | undefined {
  if (typeof text !== "string") return undefined;
  try {
    const binary = atob(text);
    const data = new Uint8Array(binary.length);
    for (let i = 0; i < data.length; i++) data[i] = binary.charCodeAt(i);
    return data;
  } catch {
    return undefined;
  }
}
