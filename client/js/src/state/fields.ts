// What a match's `fields` say about each place in the state.
import type { FieldMark } from "../types.js";
import { Name } from "./record.js";

export const enum NumberType {
  Auto,
  Float,
  Double,
  Int,
}

export const enum Use {
  Hashed = 0,
  Local = 1,
  Watched = 2,
  Skipped = 4,
}

const numberTypes = new Map([["int", NumberType.Int], ["float", NumberType.Float], ["double", NumberType.Double]]);
const uses = new Map([["local", Use.Local], ["watch", Use.Watched], ["skip", Use.Skipped]]);
const element = "[]";
/** Keys of objects may be ids, of which there is no end. */
const maxCached = 1 << 17;

/** A path, or what remains of it. */
interface Rule {
  steps: string[];
  mark: FieldMark;
}

/** A name at places to which the same rules apply. */
export class Field extends Name {
  // Guesses from the last object, which spare a look-up: the first member, and the one after this.
  first: Field | undefined = undefined;
  next: Field | undefined = undefined;

  constructor(
    text: string,
    readonly type: NumberType,
    readonly use: Use,
    readonly inside: Place,
  ) {
    super(text);
  }

  /** Looks a member up, and makes it the guess for next time. */
  memberAfter(last: Field | undefined, name: string): Field {
    const member = this.inside.member(name);
    if (last) last.next = member;
    else this.first = member;
    return member;
  }
}

/** The inside of an object or a list. */
export class Place {
  /** The uses that a field further in may have. */
  readonly holds: number;
  private readonly members = new Map<string, Field>();
  private elements: Field | undefined;

  constructor(
    private readonly fields: Fields,
    private readonly rules: Rule[],
    private readonly type: NumberType,
  ) {
    this.holds = rules.reduce((all, rule) => all | (uses.get(rule.mark) ?? 0), 0);
  }

  member(name: string): Field {
    let field = this.members.get(name);
    if (!field) this.members.set(name, (field = this.follow(name, false)));
    return field;
  }

  element(): Field {
    return (this.elements ??= this.follow("", true));
  }

  private follow(name: string, isElement: boolean): Field {
    const fits = (step: string) => (step === element ? isElement : !isElement && (step === "*" || step === name));
    const further: Rule[] = [];
    let type = this.type;
    let use = Use.Hashed;
    for (const rule of this.rules) {
      const anywhere = rule.steps[0] === "**";
      const [step, ...steps] = anywhere ? rule.steps.slice(1) : rule.steps;
      if (anywhere) further.push(rule);
      if (!fits(step)) continue;
      if (steps.length > 0) {
        further.push({ steps, mark: rule.mark });
      } else {
        type = numberTypes.get(rule.mark) ?? type;
        use = uses.get(rule.mark) ?? use;
      }
    }
    this.fields.cached++;
    return new Field(name, type, use, this.fields.place(further, type));
  }
}

export class Fields {
  cached = 0;
  private readonly rules: Rule[];
  private readonly places = new Map<string, Place>();
  private top: Field | undefined;

  constructor(marks: Record<string, FieldMark> = {}) {
    this.rules = Object.entries(marks).map(([path, mark]) => parseRule(path, mark));
  }

  root(): Field {
    if (!this.top || this.cached > maxCached) {
      this.places.clear();
      this.cached = 0;
      this.top = new Field("", NumberType.Auto, Use.Hashed, this.place(this.rules, NumberType.Auto));
    }
    return this.top;
  }

  place(rules: Rule[], type: NumberType): Place {
    const distinct = new Map(rules.map((rule) => [JSON.stringify(rule), rule]));
    const key = [type, ...distinct.keys()].join();
    let place = this.places.get(key);
    if (!place) this.places.set(key, (place = new Place(this, [...distinct.values()], type)));
    return place;
  }
}

function parseRule(path: string, mark: FieldMark): Rule {
  if (!numberTypes.has(mark) && !uses.has(mark)) {
    throw new Error(`fields: ${path} is marked "${mark}", and not one of ${[...numberTypes.keys(), ...uses.keys()].join(", ")}`);
  }
  const steps = path.replaceAll(element, "." + element).split(".");
  const wrong = (step: string, i: number) =>
    step === "**" ? (steps[i + 1] ?? "**") === "**" : step !== element && !/^[^[\]]+$/.test(step);
  if (steps.some(wrong)) throw new Error(`fields: "${path}" is not a path such as units[].x, units.*.x or **.x`);
  return { steps, mark };
}
