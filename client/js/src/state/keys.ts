// The order of a Map's or a Set's keys. It is that of the other clients, whatever order a machine added them in.

const ranks: Record<string, number | undefined> = { undefined: 0, boolean: 1, number: 2, bigint: 3, string: 4 };
const rankOf = (key: unknown) => (key === null ? -1 : ranks[typeof key]);

/** Objects have no order that machines share, so keys among which there is one stay as they are. */
export function sortedKeys(collection: Map<unknown, unknown> | Set<unknown>): unknown[] {
  const keys = [...collection.keys()];
  return keys.every((key) => rankOf(key) !== undefined) ? keys.sort(compareKeys) : keys;
}

/** Whether each key makes a member's name of its own. */
export function areNames(keys: unknown[]): boolean {
  const type = typeof keys[0];
  return keys.every((key) => typeof key === type && (type === "string" || type === "bigint" || Number.isSafeInteger(key)));
}

function compareKeys(a: unknown, b: unknown): number {
  if (typeof a !== typeof b) return (rankOf(a) ?? 0) - (rankOf(b) ?? 0);
  if (typeof a === "string") return compareText(a, b as string);
  return (a as number) < (b as number) || Number.isNaN(a) ? -1 : 1; // no two keys are equal
}

/** By code point, as UTF-8 sorts and `<` does not. */
function compareText(a: string, b: string): number {
  for (let i = 0; ; i++) {
    const order = (a.codePointAt(i) ?? -1) - (b.codePointAt(i) ?? -1);
    if (order !== 0 || i >= a.length) return order;
  }
}
