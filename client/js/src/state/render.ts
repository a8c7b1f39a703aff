// A record as JSON, for a daemon without the state stream.
import { Reader, viewOf } from "../bytes.js";
import { fromUTF8, toHex } from "../encoding.js";
import { escapeCode, quote } from "../json.js";
import { floatText } from "./float.js";
import { Kind } from "./record.js";

const maxJSON = 16 << 20;

/** Returns the "detail" and "watch" of a line, each after a comma, or undefined if one is too large. */
export function renderMembers(record: Uint8Array): string | undefined {
  const reader = new Reader(record);
  const detail: string[] = [];
  const watch: string[] = [];
  let ownDetail = "";
  let ownWatch = "";
  let watched = false;
  while (reader.at < record.length) {
    const kind: Kind = record[reader.at];
    if (kind < Kind.Watch) {
      detail.push(field(reader, true));
      continue;
    }
    reader.take(2);
    if (kind === Kind.DetailJSON) ownDetail = fromUTF8(reader.take(reader.varint()));
    else if (kind === Kind.WatchJSON) ownWatch = fromUTF8(reader.take(reader.varint()));
    else watch.push(fields(reader, true));
    watched ||= kind === Kind.Watch;
  }
  const detailJSON = detail.length > 0 ? `{${detail.join()}}` : ownDetail;
  const watchJSON = watched ? `{${watch.filter(Boolean).join()}}` : ownWatch;
  if (detailJSON.length > maxJSON || watchJSON.length > maxJSON) return undefined;
  return (detailJSON && `,"detail":${detailJSON}`) + (watchJSON && `,"watch":${watchJSON}`);
}

function fields(reader: Reader, named: boolean): string {
  const all: string[] = [];
  while (reader.data[reader.at]) all.push(field(reader, named));
  reader.at++;
  return all.join();
}

function field(reader: Reader, named: boolean): string {
  const kind: Kind = reader.byte();
  const name = reader.take(reader.byte());
  return (named ? quoteBytes(name) + ":" : "") + value(reader, kind);
}

function value(reader: Reader, kind: Kind): string {
  switch (kind) {
    case Kind.Object:
      return `{${fields(reader, true)}}`;
    case Kind.Array:
      return `[${fields(reader, false)}]`;
    case Kind.Int: {
      const zigzag = reader.bigVarint();
      return String((zigzag >> 1n) ^ -(zigzag & 1n));
    }
    case Kind.Bool:
      return String(reader.varint() !== 0);
    case Kind.Float32:
      return floatText(viewOf(reader.take(4)).getFloat32(0, true), true);
    case Kind.Float64:
      return floatText(viewOf(reader.take(8)).getFloat64(0, true), false);
    case Kind.String:
      return quoteBytes(reader.take(reader.varint()));
    case Kind.Bytes:
      return `"${toHex(reader.take(reader.varint()))}"`;
    default:
      return String(reader.bigVarint());
  }
}

/** Shows a byte that is not UTF-8 as the Latin-1 character, so that different bytes still look different. */
function quoteBytes(data: Uint8Array): string {
  const whole = fromUTF8(data);
  if (!whole.includes("\ufffd")) return quote(whole);
  let text = "";
  for (let at = 0; at < data.length; ) {
    const lead = data[at];
    const size = lead < 0xc0 ? 1 : lead < 0xe0 ? 2 : lead < 0xf0 ? 3 : 4;
    const character = fromUTF8(data.subarray(at, at + size));
    const valid = !character.includes("\ufffd") || (lead === 0xef && data[at + 1] === 0xbf && data[at + 2] === 0xbd);
    text += valid ? quote(character).slice(1, -1) : escapeCode(lead);
    at += valid ? size : 1;
  }
  return `"${text}"`;
}
