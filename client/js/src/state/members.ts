import { NumberType, Use, type Field } from "./fields.js";
import { Kind } from "./record.js";
import type { Writer } from "./writer.js";

export type Members = Record<string | number, unknown>;

/** Takes the members that are not written here. */
export interface MemberSink {
  value(value: unknown, field: Field, key: string): void;
  marked(owner: object, key: string, field: Field): void;
}

/** The kind of a fraction, an integer of 32 bits or a boolean, and End for all else. */
const commonKind = (value: unknown, field: Field): Kind => {
  if (typeof value !== "number") return typeof value === "boolean" ? Kind.Bool : Kind.End;
  if (field.type !== NumberType.Auto) return Kind.End;
  if (value > Math.floor(value)) return Kind.Float64;
  return (value | 0) === value && !Object.is(value, -0) ? Kind.Int : Kind.End;
};

/**
 * Writes an object's own members. This loop is most of a game's cost, so it writes the commonest values
 * itself, as the Writer's methods would, and keeps the Writer's positions in variables meanwhile.
 */
export function writeMembers(out: Writer, object: object, field: Field, sink: MemberSink): void {
  const { words, record } = out;
  let { view, size } = record;
  let { filled, limit } = out;
  let last: Field | undefined;
  for (const key in object) {
    if (!Object.prototype.hasOwnProperty.call(object, key)) continue;
    let member = last === undefined ? field.first : last.next;
    if (member === undefined || member.text !== key) member = field.memberAfter(last, key);
    last = member;
    const value = member.use === Use.Hashed ? (object as Members)[key] : undefined;
    const kind = filled < limit ? commonKind(value, member) : Kind.End;
    if (kind !== Kind.End) {
      view.setInt32(size, member.word0 | kind, true);
      view.setInt32(size + 4, member.word1, true);
      if (member.size > 8) member.writeRest(view, size);
      size += member.size;
      let low, high;
      if (kind === Kind.Float64) {
        view.setFloat64(size, value as number, true);
        low = view.getInt32(size, true);
        high = view.getInt32(size + 4, true);
        size += 8;
      } else {
        low = typeof value === "number" ? value | 0 : value ? 1 : 0;
        high = low >> 31;
        let rest = kind === Kind.Int ? (low << 1) ^ high : low;
        for (; rest >>> 7 !== 0; rest = (rest >>> 7) | 0) view.setUint8(size++, rest | 0x80);
        view.setUint8(size++, rest);
      }
      words.setInt32(filled, low ^ member.low, true);
      words.setInt32(filled + 4, high ^ member.high, true);
      filled += 8;
      continue;
    }
    record.size = size;
    out.filled = filled;
    if (member.use === Use.Hashed) sink.value(value, member, key);
    else sink.marked(object, key, member);
    ({ view, size } = record);
    ({ filled, limit } = out);
  }
  record.size = size;
  out.filled = filled;
}
