/** Writes the fewest digits that read back exactly, in the spelling of the other clients. */
export function floatText(value: number, single: boolean): string {
  if (!Number.isFinite(value)) return `"${value}"`;
  const size = Math.abs(value);
  const sign = value < 0 || Object.is(value, -0) ? "-" : "";
  const shortest = single && size > 0 ? shortestSingle(size) : size;
  if (size > 0 && (shortest < 1e-5 || shortest >= 1e15)) return sign + shortest.toExponential().replace(/(e.)(\d)$/, "$10$2");
  return sign + String(shortest) + (Number.isInteger(shortest) ? ".0" : "");
}

/** The double with the fewest digits that rounds to this float. */
function shortestSingle(size: number): number {
  const [mantissa, exponent] = size.toExponential(40).split("e");
  const digits = mantissa.replace(".", "");
  for (let count = 1; count <= 9; count++) {
    const below = Number(digits.slice(0, count));
    const rest = digits.slice(count);
    const up = /^50*$/.test(rest) ? below % 2 === 1 : rest > "5";
    for (const whole of up ? [below + 1, below] : [below, below + 1]) {
      const candidate = Number(`${whole}e${Number(exponent) - count + 1}`);
      if (Math.fround(candidate) === size) return candidate;
    }
  }
  return size;
}
