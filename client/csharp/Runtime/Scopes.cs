using System;

namespace Wsxd
{
    /// <summary>An open scope; see <see cref="WsxdClient.Scope"/>.</summary>
    public struct WsxdScope : IDisposable
    {
        internal Scopes Stack;
        internal int Depth;
        internal long Serial;

        /// <summary>Closes the scope, and any within it. If it is closed already, nothing happens.</summary>
        public void Dispose() => Stack?.Leave(Depth, Serial);
    }

    /// <summary>Scopes enter the trace only when an entry needs them, so that passing through one costs little.</summary>
    internal sealed class Scopes
    {
        /// <summary>The last scope stands for all that are deeper.</summary>
        public const int Max = 33;

        sealed class Level
        {
            public string Name, EntityName;
            public long Serial; // tells it from a later one at the same depth
            public int Offset, NameSize; // of its field, once that is in the trace
            public FieldKind EntityKind; // End for that of the scope around it
            public long Entity;
        }

        readonly Level[] levels = new Level[Max + 1]; // by depth; the first holds only an entity
        readonly ByteBuffer text = new ByteBuffer();
        int depth; // also counts those beyond the last
        int written; // how many are open in the trace
        int current; // how many of those have not been left
        bool changed; // since the last entry
        long serial;
        int entryBytes; // of the names that one entry repeats

        /// <summary>The bytes of the names that all entries repeat.</summary>
        public long AllBytes;

        public Scopes()
        {
            for (int i = 0; i <= Max; i++) levels[i] = new Level();
        }

        public WsxdScope Enter(string name)
        {
            if (depth < int.MaxValue) depth++;
            Level level = levels[depth < Max ? depth : Max];
            if (depth <= Max)
            {
                if (depth == Max) name = "...";
                if ((object)level.Name != (object)name) level.Name = name; // storing a reference costs more than comparing it
                level.Serial = ++serial;
                level.EntityKind = FieldKind.End;
                changed = true;
            }
            return new WsxdScope { Stack = this, Depth = depth, Serial = level.Serial };
        }

        public void Leave(int from, long fromSerial)
        {
            if (from > depth || levels[from < Max ? from : Max].Serial != fromSerial) return;
            depth = from - 1;
            if (current > depth) current = depth;
            changed = true;
            // The deepest share one entity, so the one to return to is not known.
            if (depth >= Max && levels[Max].EntityKind != FieldKind.End) SetEntity(FieldKind.EntityName, 0, null);
        }

        public void SetEntity(FieldKind kind, long id, string name)
        {
            Level level = levels[depth < Max ? depth : Max];
            level.EntityKind = kind;
            level.Entity = id;
            if ((object)level.EntityName != (object)name) level.EntityName = name;
            changed = true;
        }

        /// <summary>Brings the trace's scopes and entity up to date for an entry.</summary>
        public void BeforeEntry(ByteBuffer trace)
        {
            if (changed) Write(trace);
            AllBytes += entryBytes;
        }

        void Write(ByteBuffer trace)
        {
            for (; written > current; written--) trace.Put((char)FieldKind.End);
            Level owner = levels[0];
            current = Math.Min(depth, Max);
            entryBytes = 0;
            for (int i = 1; i <= current; i++)
            {
                Level level = levels[i];
                if (i > written)
                {
                    level.Offset = trace.Size;
                    level.NameSize = text.Clear().Put(level.Name).Size;
                    Record.PutField(trace, FieldKind.Scope, text, 0);
                }
                entryBytes += level.NameSize + 3;
                if (level.EntityKind != FieldKind.End) owner = level;
            }
            written = current;
            changed = false;
            text.Clear();
            if (owner.EntityKind == FieldKind.End)
            {
                Record.PutField(trace, FieldKind.EntityName, text, 0);
                return;
            }
            entryBytes += text.Put(owner.EntityName).Size + 3;
            Record.PutField(trace, owner.EntityKind, text, unchecked((ulong)owner.Entity));
        }

        /// <summary>For the end of a tick. A scope that is still open was either never left, or spans ticks and would show in only the first.</summary>
        public void HideOpen(ByteBuffer trace)
        {
            for (int i = 1; i <= current; i++) trace.Data[levels[i].Offset] = (byte)FieldKind.HiddenScope;
        }

        public void Reset()
        {
            AllBytes = depth = written = current = entryBytes = 0;
            changed = false;
            levels[0].EntityKind = FieldKind.End;
        }
    }
}
