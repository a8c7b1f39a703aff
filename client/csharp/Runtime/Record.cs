using System;

namespace Wsxd
{
    internal enum FieldKind : byte { End, Object, Array, Int, UInt, Bool, Float, Double, String, Bytes, Trace, LocalTrace }

    /// <summary>
    /// A record is a state or a trace in compact form. Each field is a kind, a length byte, the name and a u64.
    /// For text and bytes the u64 is a length, and that many bytes follow. An end stands alone.
    /// </summary>
    internal sealed class Record
    {
        public const int MaxDepth = 250, MaxDetail = 16 << 20;

        readonly char[] closers = new char[MaxDepth + 1];
        public readonly FloatText Floats = new FloatText();

        public static void PutField(ByteBuffer record, FieldKind kind, ByteBuffer name, ulong value)
        {
            int length = Math.Min(name.Size, 255);
            record.Reserve(length + 10);
            byte[] data = record.Data, text = name.Data;
            int at = record.Size;
            data[at++] = (byte)kind;
            data[at++] = (byte)length;
            for (int i = 0; i < length; i++) data[at++] = text[i];
            unchecked
            {
                data[at + 7] = (byte)(value >> 56);
                data[at + 6] = (byte)(value >> 48);
                data[at + 5] = (byte)(value >> 40);
                data[at + 4] = (byte)(value >> 32);
                data[at + 3] = (byte)(value >> 24);
                data[at + 2] = (byte)(value >> 16);
                data[at + 1] = (byte)(value >> 8);
                data[at] = (byte)value;
            }
            record.Size = at + 8;
        }

        public static ulong ReadWord(byte[] data, int at, int count)
        {
            ulong word = 0;
            while (count-- > 0) word = word << 8 | data[at + count];
            return word;
        }

        /// <summary>The detail comes last, where a game's broken JSON harms nothing else.</summary>
        public ByteBuffer PutEvidence(ByteBuffer line, Evidence evidence)
        {
            if (evidence.Traced) PutTrace(line.PutKey("trace"), evidence.Trace);
            if (!evidence.HasDetail) return line;
            if (evidence.IsJson) return line.PutKey("detail").Put(evidence.Detail);
            PutState(line.PutKey("detail"), evidence.Detail);
            return line;
        }

        void PutState(ByteBuffer line, ByteBuffer record)
        {
            byte[] data = record.Data;
            int depth = 0;
            closers[0] = '}';
            line.Put('{');
            for (int at = 0; at < record.Size;)
            {
                var kind = (FieldKind)data[at++];
                if (kind == FieldKind.End)
                {
                    line.Put(closers[depth--]);
                    continue;
                }
                int nameLength = data[at++];
                line.NextItem();
                if (closers[depth] == '}') line.PutQuoted(data, at, nameLength).Put(':');
                ulong value = ReadWord(data, at + nameLength, 8);
                at += nameLength + 8;
                switch (kind)
                {
                    case FieldKind.Object: line.Put('{'); closers[++depth] = '}'; break;
                    case FieldKind.Array: line.Put('['); closers[++depth] = ']'; break;
                    case FieldKind.Int: line.PutInt(unchecked((long)value)); break;
                    case FieldKind.UInt: line.PutUInt(value); break;
                    case FieldKind.Bool: line.Put(value != 0 ? "true" : "false"); break;
                    case FieldKind.String: line.PutQuoted(data, at, (int)value); at += (int)value; break;
                    case FieldKind.Bytes: line.PutHex(data, at, (int)value); at += (int)value; break;
                    default: Floats.Put(line, value, kind == FieldKind.Double); break;
                }
            }
            line.Put('}');
        }

        static void PutTrace(ByteBuffer line, ByteBuffer record)
        {
            byte[] data = record.Data;
            line.Put('[');
            for (int at = 0; at < record.Size; at += data[at + 1] + 10)
            {
                line.NextItem().Put("{\"site\":").PutQuoted(data, at + 2, data[at + 1]);
                line.PutKey("value").PutInt(unchecked((long)ReadWord(data, at + 2 + data[at + 1], 8)));
                line.PutTrueIf("local", (FieldKind)data[at] == FieldKind.LocalTrace).Put('}');
            }
            line.Put(']');
        }
    }
}
