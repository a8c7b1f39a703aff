using System;
using System.Runtime.CompilerServices;

namespace Wsxd
{
    internal enum FieldKind : byte
    {
        End, Object, Array, Int, UInt, Bool, Float, Double, String, Bytes, Watch, DetailJson, WatchJson,
        Trace = Int, LocalTrace = UInt, Checkpoint = Double,
        Scope = Object, HiddenScope = Array, // each until its End
        EntityNumber = Bool, EntityName = String, // for the entries after it; no name is no entity
    }

    /// <summary>
    /// A record is a state in compact form; see docs/state-stream.md. A trace is kept as fields too, named by their sites.
    /// </summary>
    internal sealed class Record
    {
        public const int MaxDepth = 250, MaxSize = 17 << 20;
        const int MaxJson = 16 << 20;

        readonly char[] closers = new char[MaxDepth + 1];
        readonly Field[] scopes = new Field[Scopes.Max];
        public readonly FloatText Floats = new FloatText();

        struct Field
        {
            public FieldKind Kind;
            public int Name, NameSize, Text;
            public ulong Value;
        }

        [MethodImpl(MethodImplOptions.AggressiveInlining)]
        public static ulong Zigzag(long value) => unchecked((ulong)(value << 1 ^ value >> 63));

        public static long Unzigzag(ulong value) => (long)(value >> 1) ^ -(long)(value & 1);

        [MethodImpl(MethodImplOptions.AggressiveInlining)]
        static bool Opens(FieldKind kind) => kind == FieldKind.Object || kind == FieldKind.Array || kind == FieldKind.Watch;

        /// <summary>For text, the value is its length, and the caller adds the text.</summary>
        public static void PutField(ByteBuffer record, FieldKind kind, ByteBuffer name, ulong value)
        {
            unchecked
            {
                int length = name.Size < 255 ? name.Size : 255;
                record.Reserve(length + 12);
                byte[] data = record.Data, text = name.Data;
                int at = record.Size;
                data[at++] = (byte)kind;
                data[at++] = (byte)length;
                for (int i = 0; i < length; i++) data[at++] = text[i];
                if (kind == FieldKind.Float || kind == FieldKind.Double)
                {
                    for (int end = at + (kind == FieldKind.Float ? 4 : 8); at < end; at += 4, value >>= 32)
                    {
                        data[at + 3] = (byte)(value >> 24);
                        data[at + 2] = (byte)(value >> 16);
                        data[at + 1] = (byte)(value >> 8);
                        data[at] = (byte)value;
                    }
                }
                else if (!Opens(kind))
                {
                    if (kind == FieldKind.Int) value = Zigzag((long)value);
                    for (; value >= 0x80; value >>= 7) data[at++] = (byte)(value | 0x80);
                    data[at++] = (byte)value;
                }
                record.Size = at;
            }
        }

        /// <summary>Adds the game's own JSON, if there is any.</summary>
        public static ByteBuffer PutOwn(ByteBuffer record, FieldKind kind, ByteBuffer json) =>
            json.Size == 0 ? record : record.Put((char)kind).Put('\0').PutVarint((ulong)json.Size).Put(json);

        public static ulong ReadWord(byte[] data, int at, int count)
        {
            ulong word = 0;
            while (count-- > 0) word = word << 8 | data[at + count];
            return word;
        }

        static void ReadField(ByteBuffer record, ref int at, ref Field field)
        {
            FieldKind kind = field.Kind = (FieldKind)record.Data[at++];
            if (kind == FieldKind.End) return;
            field.NameSize = record.Data[at];
            field.Name = at + 1;
            at += 1 + field.NameSize;
            if (Opens(kind)) return;
            int width = kind == FieldKind.Float ? 4 : kind == FieldKind.Double ? 8 : 0;
            field.Value = width > 0 ? ReadWord(record.Data, at, width) : record.ReadVarint(ref at);
            field.Text = at;
            at += kind >= FieldKind.String ? (int)field.Value : width;
        }

        /// <summary>Adds a record's detail and watch to a line. Returns false if one is too large.</summary>
        public bool PutMembers(ByteBuffer line, ByteBuffer record)
        {
            bool hasWatch = false;
            return PutPart(line, record, false, ref hasWatch) && (!hasWatch || PutPart(line, record, true, ref hasWatch));
        }

        bool PutPart(ByteBuffer line, ByteBuffer record, bool watch, ref bool hasWatch)
        {
            var field = default(Field);
            int depth = 0, start = 0;
            bool inWatch = false, own = false;
            closers[0] = '}';
            for (int at = 0; at < record.Size;)
            {
                ReadField(record, ref at, ref field);
                if (depth == 0) hasWatch |= inWatch = field.Kind == FieldKind.Watch || field.Kind == FieldKind.WatchJson;
                if (inWatch == watch && start == 0)
                {
                    start = line.PutKey(watch ? "watch" : "detail").Size;
                    own = field.Kind > FieldKind.Watch;
                    if (own) line.Put(record.Data, field.Text, (int)field.Value);
                    else line.Put('{');
                }
                if (field.Kind == FieldKind.End)
                {
                    if (inWatch == watch && (!watch || depth > 1)) line.Put(closers[depth]);
                    depth--;
                }
                else if (inWatch == watch && field.Kind < FieldKind.Watch)
                {
                    line.NextItem();
                    if (closers[depth] == '}') line.PutQuoted(record.Data, field.Name, field.NameSize).Put(':');
                    PutValue(line, record.Data, ref field);
                }
                if (Opens(field.Kind)) closers[++depth] = field.Kind == FieldKind.Array ? ']' : '}';
            }
            if (start > 0 && !own) line.Put('}');
            return start == 0 || line.Size - start <= MaxJson;
        }

        void PutValue(ByteBuffer line, byte[] data, ref Field field)
        {
            switch (field.Kind)
            {
                case FieldKind.Object: line.Put('{'); break;
                case FieldKind.Array: line.Put('['); break;
                case FieldKind.Int: line.PutInt(Unzigzag(field.Value)); break;
                case FieldKind.UInt: line.PutUInt(field.Value); break;
                case FieldKind.Bool: line.Put(field.Value != 0 ? "true" : "false"); break;
                case FieldKind.String: line.PutQuoted(data, field.Text, (int)field.Value); break;
                case FieldKind.Bytes: line.PutHex(data, field.Text, (int)field.Value); break;
                default: Floats.Put(line, field.Value, field.Kind == FieldKind.Double); break;
            }
        }

        public ByteBuffer PutTrace(ByteBuffer line, Evidence evidence)
        {
            if (!evidence.Traced) return line;
            Field field = default(Field), entity = default(Field);
            line.PutKey("trace").Put('[');
            for (int at = 0, depth = 0; at < evidence.Trace.Size;)
            {
                ReadField(evidence.Trace, ref at, ref field);
                if (field.Kind == FieldKind.End) depth--;
                else if (Opens(field.Kind)) scopes[depth++] = field;
                else if (field.Kind == FieldKind.EntityNumber || field.Kind == FieldKind.EntityName) entity = field;
                else PutEntry(line, evidence.Trace.Data, ref field, depth, ref entity);
            }
            return line.Put(']');
        }

        void PutEntry(ByteBuffer line, byte[] data, ref Field entry, int depth, ref Field entity)
        {
            line.NextItem().Put("{\"site\":").PutQuoted(data, entry.Name, entry.NameSize).PutKey("value");
            if (entry.Kind == FieldKind.Checkpoint) line.PutHash(entry.Value).PutTrueIf("checkpoint", true);
            else if (entry.Kind == FieldKind.LocalTrace) line.PutInt(unchecked((long)entry.Value)).PutTrueIf("local", true);
            else line.PutInt(Unzigzag(entry.Value));
            int start = line.Size;
            for (int i = 0; i < depth; i++)
                if (scopes[i].Kind == FieldKind.Scope) line.Put(line.Size > start ? "," : ",\"scope\":[").PutQuoted(data, scopes[i].Name, scopes[i].NameSize);
            if (line.Size > start) line.Put(']');
            if (entity.Kind == FieldKind.EntityNumber) line.PutKey("entity").PutInt(unchecked((long)entity.Value));
            else if (entity.NameSize > 0) line.PutKey("entity").PutQuoted(data, entity.Name, entity.NameSize);
            line.Put('}');
        }
    }
}
