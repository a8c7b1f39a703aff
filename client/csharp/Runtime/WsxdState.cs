using System;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;

namespace Wsxd
{
    /// <summary>
    /// Turns one description of a tick's state into its hashes and its detail.
    /// The description is a JSON object, written member by member. A top-level member named like one of the match's
    /// components or contributors is that part. The top-level member "local" is shown but never hashed. Any other
    /// counts toward the engine hash alone. Inside an array, names are null.
    /// Names, order and exact bits all count, except that all NaNs are alike.
    /// </summary>
    [WsxdSkip]
    public sealed partial class WsxdState
    {
        internal const int MaxComponents = 6, MaxContributors = 120;
        const int FirstContributor = MaxComponents, UndeclaredPart = FirstContributor + MaxContributors, LocalPart = UndeclaredPart + 1;
        const ulong Seed = 0x243f6a8885a308d3, Spread = 0x9e3779b97f4a7c15, Carry = 0xd1342543de82ef95;
        const ulong ObjectMark = 0xa0761d6478bd642f, ArrayMark = 0xe7037ed1a0b428db, EndMark = 0x8ebc6af09c88c6e3;

        readonly WsxdClient client; // null for the state of checkpoints, which is never sent
        readonly ByteBuffer record = new ByteBuffer(), valueText = new ByteBuffer();
        readonly ulong[] hashes = new ulong[LocalPart + 1];
        readonly bool[] written = new bool[LocalPart + 1];
        readonly Name[] names = new Name[256];
        string[] components;
        WsxdContributor[] contributors;
        WsxdHashes result;
        bool wantsRecord, recording, watched;
        uint tick;
        int depth, part;
        ulong hash; // of the current part

        internal WsxdState(WsxdClient client) { this.client = client; }

        /// <summary>False when there is no daemon. The game may then skip straight to <see cref="Send"/>.</summary>
        public bool Active { get; private set; }

        internal void Declare(string[] componentNames, WsxdContributor[] contributorList, bool withDetails)
        {
            components = (string[])componentNames.Clone();
            contributors = (WsxdContributor[])contributorList.Clone();
            result = new WsxdHashes { Components = new ulong[components.Length], Contributors = new ulong[contributors.Length] };
            wantsRecord = withDetails;
            Active = false;
        }

        internal WsxdState Start(uint number, bool active)
        {
            Active = active;
            if (!active) return this;
            tick = number;
            recording = wantsRecord;
            watched = Cut = false;
            depth = 0;
            part = LocalPart;
            record.Clear();
            System.Array.Clear(written, 0, written.Length);
            return this;
        }

        internal ulong HashOf(Action<WsxdState> describe)
        {
            try
            {
                describe(Start(1, true)); // at tick 1, only those contributors are due that always are
                EndAll();
            }
            finally
            {
                Active = false;
            }
            FinishParts();
            ulong all = result.Engine;
            foreach (ulong component in result.Components) all = Mix(all, component);
            foreach (ulong contributor in result.Contributors) all = Mix(all, contributor);
            return Finish(all);
        }

        /// <summary>Whether a contributor is hashed at this tick.</summary>
        public bool Due(string contributor)
        {
            int index = Active ? ContributorIndex(contributor) : -1;
            return index >= 0 && Due(index);
        }

        /// <summary>Opens an object, until <see cref="End"/>.</summary>
        public void Object(string name = null)
        {
            Add(FieldKind.Object, name, ObjectMark);
            depth++;
        }

        /// <summary>Opens an array, until <see cref="End"/>.</summary>
        public void Array(string name = null)
        {
            Add(FieldKind.Array, name, ArrayMark);
            depth++;
        }

        /// <summary>
        /// Closes what is open, and opens the watch, until <see cref="End"/>. That is an object of state which is not
        /// hashed and raises no alarm, but is compared, back in time, once there is a desync.
        /// </summary>
        public void Watch()
        {
            if (!Active) return;
            EndAll();
            SwitchPart(LocalPart);
            if (HasRoom(0)) record.Put((char)FieldKind.Watch).Put('\0');
            depth = 1;
            watched = true;
        }

        /// <summary>Closes the innermost object or array.</summary>
        public void End()
        {
            if (!Active || depth == 0) return;
            depth--;
            hash = Mix(hash, EndMark);
            if (recording) record.Put((char)FieldKind.End);
        }

        /// <summary>Writes a signed integer.</summary>
        [MethodImpl(MethodImplOptions.AggressiveInlining)]
        public void Int(string name, long value) => Add(FieldKind.Int, name, unchecked((ulong)value));

        /// <summary>Writes an unsigned integer. It hashes like an Int of the same bits.</summary>
        [MethodImpl(MethodImplOptions.AggressiveInlining)]
        public void UInt(string name, ulong value) => Add(FieldKind.UInt, name, value);

        /// <summary>Writes true or false.</summary>
        public void Bool(string name, bool value) => Add(FieldKind.Bool, name, value ? 1UL : 0);

        /// <summary>Writes a single-precision number.</summary>
        [MethodImpl(MethodImplOptions.AggressiveInlining)]
        public void Float(string name, float value)
        {
            uint bits = new FloatBits { Value = value }.Bits;
            Add(FieldKind.Float, name, (bits & 0x7fffffff) > 0x7f800000 ? 0x7fc00000 : bits);
        }

        /// <summary>Writes a double-precision number.</summary>
        public void Double(string name, double value) =>
            Add(FieldKind.Double, name, double.IsNaN(value) ? 0x7ff8000000000000 : unchecked((ulong)BitConverter.DoubleToInt64Bits(value)));

        /// <summary>Writes text, which is hashed as UTF-8.</summary>
        public void String(string name, string value)
        {
            if (!Active) return;
            valueText.Clear().Put(value);
            AddText(FieldKind.String, name, valueText.Data, valueText.Size);
        }

        /// <summary>Writes the first count bytes, by default all, which the detail shows as hex digits.</summary>
        public void Bytes(string name, byte[] value, int count = -1)
        {
            if (Active) AddText(FieldKind.Bytes, name, value ?? valueText.Data, WsxdClient.Count(value, count));
        }

        /// <summary>Closes what is still open and queues the tick, with the input and trace given since the last one.</summary>
        public void Send()
        {
            if (client == null) return;
            if (!Active)
            {
                client.SkipTick();
                return;
            }
            EndAll();
            Active = false;
            if (Cut)
            {
                client.DropTick(tick);
                return;
            }
            FinishParts();
            if (watched) client.WatchJson(null);
            client.SendTick(tick, result, recording ? record : record.Clear(), wantsRecord && !recording);
        }

        // This is most of a game's cost, and Mono pays dearly for each call and loop. So a usual field is spelled out.
        void Add(FieldKind kind, string name, ulong value)
        {
            if (!Active) return;
            Name known = names[Slot(name)];
            if (depth == 0 || known == null || (object)known.Text != (object)name) known = Enter(name);
            hash = Mix(hash, value ^ known.Hash);
            if (!recording) return;
            byte[] data = record.Data;
            int at = record.Size, length = known.Length;
            if (length > 8 || kind == FieldKind.Double || at + 20 > data.Length || at > Record.MaxSize || depth >= Record.MaxDepth)
            {
                if (HasRoom(0)) Record.PutField(record, kind, known.Utf8, value);
                return;
            }
            unchecked
            {
                data[at] = (byte)kind;
                data[at + 1] = (byte)length;
                data[at + 2] = (byte)known.Word;
                data[at + 3] = (byte)(known.Word >> 8);
                if (length > 2)
                {
                    data[at + 4] = (byte)(known.Word >> 16);
                    data[at + 5] = (byte)(known.Word >> 24);
                    if (length > 4)
                    {
                        data[at + 6] = (byte)(known.Word >> 32);
                        data[at + 7] = (byte)(known.Word >> 40);
                        data[at + 8] = (byte)(known.Word >> 48);
                        data[at + 9] = (byte)(known.Word >> 56);
                    }
                }
                at += 2 + length;
                if (kind == FieldKind.Float)
                {
                    data[at] = (byte)value;
                    data[at + 1] = (byte)(value >> 8);
                    data[at + 2] = (byte)(value >> 16);
                    data[at + 3] = (byte)(value >> 24);
                    at += 4;
                }
                else if (kind > FieldKind.Array)
                {
                    if (kind == FieldKind.Int) value = Record.Zigzag((long)value);
                    for (; value >= 0x80; value >>= 7) data[at++] = (byte)(value | 0x80);
                    data[at++] = (byte)value;
                }
            }
            record.Size = at;
        }

        void AddText(FieldKind kind, string name, byte[] text, int count)
        {
            Name known = Enter(name);
            hash = Mix(hash, HashText(text, count) ^ known.Hash);
            if (!HasRoom(count)) return;
            Record.PutField(record, kind, known.Utf8, (ulong)count);
            record.Put(text, 0, count);
        }

        [MethodImpl(MethodImplOptions.AggressiveInlining)]
        static int Slot(string name) => name == null || name.Length == 0 ? 0 : (name.Length * 67 + name[0] * 29 + name[name.Length - 1]) & 255;

        Name Enter(string text)
        {
            if (depth == 0) EnterPart(text);
            int slot = Slot(text);
            Name name = names[slot];
            if (name != null && (object)name.Text == (object)text) return name;
            names[slot] = name = name ?? new Name();
            name.Utf8.Clear().Put(text);
            name.Learn(text);
            return name;
        }

        bool HasRoom(int count) => recording = recording && count <= Record.MaxSize - record.Size && depth < Record.MaxDepth;

        void EnterPart(string name)
        {
            int component = System.Array.IndexOf(components, name), contributor = ContributorIndex(name);
            SwitchPart(component >= 0 ? component : contributor >= 0 ? FirstContributor + contributor : name == "local" ? LocalPart : UndeclaredPart);
        }

        void SwitchPart(int next)
        {
            hashes[part] = hash;
            hash = PartHash(part = next);
            written[part] = true;
        }

        int ContributorIndex(string name)
        {
            for (int i = 0; i < contributors.Length; i++)
                if (contributors[i].Name == name) return i;
            return -1;
        }

        bool Due(int contributor) => tick % Math.Max(contributors[contributor].Every, 1) == 0;

        ulong PartHash(int index) => written[index] ? hashes[index] : Seed;

        void FinishParts()
        {
            hashes[part] = hash;
            ulong engine = PartHash(UndeclaredPart);
            for (int i = 0; i < components.Length; i++) engine = Mix(engine, result.Components[i] = Finish(PartHash(i)));
            for (int i = 0; i < contributors.Length; i++)
                result.Contributors[i] = written[FirstContributor + i] && Due(i) ? Finish(hashes[FirstContributor + i]) : 0;
            result.Engine = written[UndeclaredPart] || components.Length == 0 ? Finish(engine) : 0;
        }

        // One-to-one in each argument, so one changed field always changes the hash.
        [MethodImpl(MethodImplOptions.AggressiveInlining)]
        static ulong Mix(ulong hash, ulong word)
        {
            word = unchecked(word * Spread);
            return unchecked((hash + (word ^ word >> 32)) * Carry);
        }

        static ulong HashText(byte[] text, int count)
        {
            ulong hash = unchecked((ulong)count * Carry);
            int at = 0;
            for (; count - at >= 8; at += 8) hash = Mix(hash, Record.ReadWord(text, at, 8));
            return Mix(hash, Record.ReadWord(text, at, count - at));
        }

        // Never 0, which means "not computed".
        static ulong Finish(ulong hash)
        {
            hash = unchecked((hash ^ hash >> 32) * Carry);
            return Math.Max(hash ^ hash >> 29, 1);
        }

        // A recently used name. Literals are the same object each time, which spares encoding and hashing them again.
        sealed class Name
        {
            public readonly ByteBuffer Utf8 = new ByteBuffer();
            public string Text;
            public int Length;
            public ulong Hash;
            public ulong Word; // the first eight bytes

            // Takes the name from Utf8.
            public void Learn(string text)
            {
                Text = text;
                Length = Utf8.Size;
                Hash = HashText(Utf8.Data, Length);
                Word = Record.ReadWord(Utf8.Data, 0, Math.Min(Length, 8));
            }
        }

        [StructLayout(LayoutKind.Explicit)]
        struct FloatBits
        {
            [FieldOffset(0)] public float Value;
            [FieldOffset(0)] public uint Bits;
        }
    }
}
