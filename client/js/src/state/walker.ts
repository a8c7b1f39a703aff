import { bytesOf, isBinary, isPromise, tagOf } from "../kinds.js";
import { NumberType, Use, type Field, type Fields } from "./fields.js";
import { areNames, sortedKeys } from "./keys.js";
import { writeMembers, type Members, type MemberSink } from "./members.js";
import { Name } from "./record.js";
import type { Writer } from "./writer.js";

/** Objects that share their parts can stand for far more values than memory holds. */
const maxValues = 1 << 25;
/** Looking for a cycle only at every so many levels costs a shallow state nothing. */
const cycleCheck = 16;
const nothing = "<null>";
const localName = new Name("local");

/** Describes a plain state; docs/client-js.md has the mapping. It throws if it cannot. */
export class Walker implements MemberSink {
  /** While the local or the watched fields are collected: that use, outside of such a field. */
  private seeking = Use.Hashed;
  private inMarked = false;
  private found = 0;
  private values = 0;
  // The containers around the present value, and the key of each, and whether it is a Map, whose keys a mark does not name.
  private readonly around: unknown[] = [];
  private readonly keys: (string | number)[] = [];
  private readonly isMap: boolean[] = [];
  private level = 0;

  constructor(
    private readonly out: Writer,
    private readonly fields: Fields,
  ) {}

  state(state: unknown): void {
    if (typeof state !== "object" || state === null) throw new Error("the state must be an object");
    const top = standIn(state);
    if (typeof top !== "object" || top === null || Symbol.iterator in top || isPromise(top)) {
      throw new Error("the state must be an object with named members, such as { units }");
    }
    // Such states would agree whatever they hide.
    if (Object.keys(top).length === 0 && isInstance(top)) {
      throw new Error("the state shows no members: give a class with private fields a toWsxd() that returns them");
    }
    const root = this.fields.root();
    const marked = this.out.recording ? root.inside.holds : 0;
    try {
      this.pass(top, root, Use.Hashed);
      if (marked & Use.Local) {
        this.out.object(localName);
        this.pass(top, root, Use.Local);
        this.out.end();
      }
      if (marked & Use.Watched) {
        this.out.watch();
        this.pass(top, root, Use.Watched);
      }
    } finally {
      this.around.length = 0;
    }
  }

  private pass(top: object, root: Field, use: Use): void {
    this.seeking = use;
    this.inMarked = false;
    this.level = this.values = 0;
    this.enter(top, "");
    for (const key of Object.keys(top)) {
      const field = root.inside.member(key);
      if (this.out.parts.resting(key)) continue;
      if (key !== "local" || !(root.inside.holds & Use.Local) || field.use !== Use.Hashed) {
        this.marked(top, key, field);
      } else if (use === Use.Local) {
        this.take(top, key, field); // a detail cannot have two members of that name
      }
    }
  }

  /** The way of any field that has a mark, or may lead to one that is sought. */
  marked(owner: object, key: string | number, field: Field): void {
    const { use } = field;
    const { out, seeking } = this;
    if (use === Use.Skipped) return;
    if (seeking === Use.Hashed) {
      if (use === Use.Hashed || this.inMarked) this.value((owner as Members)[key], field, key);
    } else if (use === seeking) {
      this.take(owner, key, field);
    } else if (use === Use.Hashed && field.inside.holds & seeking) {
      const value = (owner as Members)[key];
      const { found } = this;
      const { size } = out.record;
      if (typeof value === "object" && value !== null && !isBinary(value)) this.container(value, field, key);
      else if (typeof key === "number") out.string(field, nothing);
      // An element stays even if it is empty, so that those after it keep their indexes.
      if (found === this.found && typeof key === "string" && out.recording) out.record.size = size;
    }
  }

  private take(owner: object, key: string | number, field: Field): void {
    const { seeking } = this;
    this.seeking = Use.Hashed;
    this.inMarked = true;
    this.value((owner as Members)[key], field, key);
    this.seeking = seeking;
    this.inMarked = false;
    this.found++;
  }

  value(value: unknown, field: Field, key: string | number): void {
    if (typeof value === "number") this.number(value, field);
    else if (typeof value === "object" && value !== null) this.container(value, field, key);
    else if (typeof value === "boolean") this.out.bool(field, value);
    else if (typeof value === "string") this.out.string(field, value);
    else if (typeof value === "bigint") this.bigInt(value, field);
    else if (typeof value === "symbol") this.out.string(field, value.toString());
    else if (value === null || typeof key === "number") this.out.string(field, nothing);
  }

  private number(value: number, field: Field): void {
    const { type } = field;
    if (type === NumberType.Float) this.out.float(field, value);
    else if (type === NumberType.Double || !Number.isSafeInteger(value)) this.out.double(field, value);
    else if (type === NumberType.Auto && Object.is(value, -0)) this.out.double(field, value);
    else this.out.int(field, value | 0, Math.floor(value / 2 ** 32) | 0);
  }

  private bigInt(value: bigint, field: Field): void {
    const signed = BigInt.asIntN(64, value) === value;
    if (signed || BigInt.asUintN(64, value) === value) this.out.bigInt(field, value, signed);
    else this.out.string(field, value.toString());
  }

  private container(value: object, field: Field, key: string | number): void {
    this.enter(value, key);
    this.contents(value, field, key);
    this.level--;
  }

  private contents(value: object, field: Field, key: string | number): void {
    if (Array.isArray(value)) this.list(value, field);
    else if (value.constructor === Object) this.members(value, field);
    else this.instance(value, field, key);
  }

  private instance(value: object, field: Field, key: string | number): void {
    const other = standIn(value);
    const tag = tagOf(value);
    if (typeof other !== "object" || other === null) this.value(other, field, key);
    else if (other !== value) this.contents(other, field, key);
    else if (isBinary(value)) this.binary(value, tag, field);
    else if (tag === "Map") this.map(value as Map<unknown, unknown>, field);
    else if (tag === "Set") this.list(sortedKeys(value as Set<unknown>), field);
    else if (tag === "Date") this.number((value as Date).getTime(), field);
    else if (tag === "Number" || tag === "String" || tag === "Boolean") this.value(value.valueOf(), field, key);
    else this.members(value, field);
  }

  private members(object: object, field: Field): void {
    this.out.object(field);
    if (this.seeking === Use.Hashed) writeMembers(this.out, object, field, this);
    else for (const key of Object.keys(object)) this.marked(object, key, field.inside.member(key));
    this.out.end();
  }

  private map(map: Map<unknown, unknown>, field: Field): void {
    const keys = sortedKeys(map);
    if (!areNames(keys)) return this.list(keys.map((key) => ({ key, value: map.get(key) })), field);
    this.count(keys.length);
    this.isMap[this.level - 1] = true;
    this.out.object(field);
    for (const key of keys) {
      const name = String(key);
      const member = field.inside.member(name);
      const value = map.get(key) ?? null;
      if (member.use !== Use.Hashed || this.seeking !== Use.Hashed) this.marked({ [name]: value }, name, member);
      else this.value(value, member, name);
    }
    this.out.end();
  }

  private list(list: ArrayLike<unknown>, field: Field): void {
    const element = field.inside.element();
    const { length } = list;
    this.count(length);
    this.out.array(field);
    for (let i = 0; i < length; i++) {
      if (element.use !== Use.Hashed || this.seeking !== Use.Hashed) this.marked(list, i, element);
      else this.value(list[i], element, i);
    }
    this.out.end();
  }

  private binary(value: ArrayBufferView | ArrayBufferLike, tag: string, field: Field): void {
    const { out } = this;
    const element = field.inside.element();
    const untyped = element.type === NumberType.Auto;
    const bytes = untyped || !tag.startsWith("Uint8") ? bytesOf(value) : undefined;
    if (bytes) {
      out.bytes(field, bytes);
    } else if (untyped && tag.startsWith("Float") && element.use === Use.Hashed) {
      const numbers = value as Float64Array;
      out.array(field);
      if (tag === "Float64Array") for (let i = 0; i < numbers.length; i++) out.double(element, numbers[i]);
      else for (let i = 0; i < numbers.length; i++) out.float(element, numbers[i]);
      out.end();
    } else {
      this.list(value as Int32Array, field);
    }
  }

  private count(values: number): void {
    if ((this.values += values) > maxValues) throw new Error(`the state has more than ${maxValues} objects and elements, counting shared ones each time`);
  }

  private enter(container: object, key: string | number): void {
    this.count(1);
    this.around[this.level] = container;
    this.isMap[this.level] = false;
    this.keys[this.level++] = key;
    if (this.level % cycleCheck === 0) this.refuseCycle();
  }

  private refuseCycle(): void {
    const step = (key: string | number) => (typeof key === "number" ? `[${key}]` : "." + key);
    const anyStep = (key: string | number, owner: number) => (typeof key === "number" ? "[]" : this.isMap[owner] || /^\d+$/.test(key) ? ".*" : "." + key);
    const path = (level: number, spell: typeof anyStep = step) => this.keys.slice(1, level + 1).map(spell).join("").slice(1);
    const seen = new Map<unknown, number>();
    for (let level = 0; level < this.level; level++) {
      const earlier = seen.get(this.around[level]);
      if (earlier !== undefined) {
        const mark = path(level, anyStep);
        throw new Error(`the state has a cycle: ${path(level)} leads back to ${path(earlier) || "the state"}. Add fields: { "${mark}": "skip" } to begin`);
      }
      seen.set(this.around[level], level);
    }
  }
}

function standIn(value: object): unknown {
  return value.constructor !== Object && "toWsxd" in value && typeof value.toWsxd === "function" ? (value.toWsxd as () => unknown)() : value;
}

function isInstance(value: object): boolean {
  const prototype: unknown = Object.getPrototypeOf(value);
  return prototype !== null && Object.getPrototypeOf(prototype) !== null;
}
