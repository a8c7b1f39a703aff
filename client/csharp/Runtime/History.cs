using System;
using System.Collections.Generic;

namespace Wsxd
{
    /// <summary>A tick's detail and watch, as a record, and its trace.</summary>
    internal struct Evidence
    {
        public ByteBuffer State, Trace;
        public bool Traced;
        public bool Plain; // the line has a detail already, so it cannot have a state

        public int Size => State == null ? 0 : State.Size;
    }

    /// <summary>
    /// The states kept for pulled details: the newest whole, and each older one as its trace and a patch from the one
    /// after it. So the oldest can simply go. A label stands before and after each, so that they can be walked both ways.
    /// </summary>
    internal sealed class History
    {
        public const long NoKeep = long.MaxValue;
        /// <summary>Bounds the copying for the oldest tick, so that it is found before the daemon gives up.</summary>
        public const int MaxSearch = int.MaxValue;
        const int LabelSize = 13;

        struct Label
        {
            public uint Tick;
            public int Patch, Trace;
            public bool Traced;

            public int EntrySize => Patch + Trace + 2 * LabelSize;
        }

        readonly int maxTicks, maxBytes;
        readonly Differ differ;
        readonly ByteRing older = new ByteRing();
        readonly ByteBuffer labelBytes = new ByteBuffer(), entryPatch = new ByteBuffer(), entryTrace = new ByteBuffer();
        ByteBuffer found = new ByteBuffer(), spare = new ByteBuffer();
        int count; // of the older ones
        int cursor; // in older: where the search for the first wanted tick rests, or 0
        bool full; // of ticks that the daemon may ask for, until KeepFrom moves

        /// <summary>Ticks that the daemon waits for.</summary>
        public readonly Queue<uint> Wanted = new Queue<uint>();
        /// <summary>The daemon may still ask for the ticks from here on.</summary>
        public long KeepFrom { get; private set; } = NoKeep;
        /// <summary>Whether the game leaves its states to the client.</summary>
        public bool InUse;
        public uint NewestTick;
        /// <summary>Its size is 0 if there is none.</summary>
        public Evidence Newest = new Evidence { State = new ByteBuffer(), Trace = new ByteBuffer() };

        public History(int maxTicks, int maxBytes, Differ differ)
        {
            this.maxTicks = maxTicks;
            this.maxBytes = maxBytes;
            this.differ = differ;
        }

        /// <summary>Where the last older entry ends.</summary>
        public int End => older.Size;

        Label LabelAt(int offset)
        {
            older.Read(offset, labelBytes, LabelSize);
            return new Label { Tick = LabelWord(0), Patch = (int)LabelWord(4), Trace = (int)LabelWord(8), Traced = labelBytes.Data[12] != 0 };
        }

        uint LabelWord(int at) => (uint)Record.ReadWord(labelBytes.Data, at, 4);

        /// <summary>
        /// Reads the entry that ends there, moves end to its start, and returns its tick.
        /// The entry holds until the next call, and has its patch in place of a record.
        /// </summary>
        public uint StepBack(ref int end, out Evidence entry)
        {
            Label label = LabelAt(end - LabelSize);
            end -= label.EntrySize;
            older.Read(end + LabelSize, entryPatch, label.Patch);
            older.Read(end + LabelSize + label.Patch, entryTrace, label.Trace);
            entry = new Evidence { State = entryPatch, Trace = entryTrace, Traced = label.Traced };
            return label.Tick;
        }

        // Turns a record into the one before it.
        void Undo(ref ByteBuffer state, ByteBuffer patch)
        {
            ByteBuffer later = state;
            Differ.Apply(state = spare, later, patch);
            spare = later;
        }

        void SetNewest(uint tick, Evidence evidence)
        {
            NewestTick = tick;
            Newest.Trace.Clear().Put(evidence.Trace);
            Newest.Traced = evidence.Traced;
        }

        public void ForgetFrom(long tick)
        {
            for (; Newest.Size > 0 && NewestTick >= tick; count--)
            {
                if (count == 0 || LabelAt(0).Tick >= tick)
                {
                    Newest.State.Size = older.Size = count = cursor = 0;
                    return;
                }
                Evidence entry;
                SetNewest(StepBack(ref older.Size, out entry), entry);
                Undo(ref Newest.State, entry.State);
                if (older.Size < cursor) cursor = 0;
            }
        }

        public void MoveKeep(uint tick)
        {
            KeepFrom = tick;
            full = false;
        }

        /// <summary>
        /// Stores a copy, and forgets the versions that a rollback has undone. Returns whether the state must be
        /// pushed instead, since those that the daemon may ask for leave no room.
        /// </summary>
        public bool Keep(uint tick, Evidence evidence)
        {
            ForgetFrom(tick);
            if (evidence.Size == 0 || evidence.Size > Record.MaxSize) return false;
            if (Newest.Size > 0 && !full) full = !PushOlder(differ.Make(evidence.State, Newest.State), evidence) && NewestTick >= KeepFrom;
            if (full) return true;
            InUse = true;
            Newest.State.Clear().Put(evidence.State);
            SetNewest(tick, evidence);
            return false;
        }

        // Returns whether there was room.
        bool PushOlder(ByteBuffer patch, Evidence next)
        {
            int size = new Label { Patch = patch.Size, Trace = Newest.Trace.Size }.EntrySize, maxCount = MaxSearch / next.Size;
            long room = (long)maxBytes - next.Size - next.Trace.Size - size;
            for (; count > 0; count--)
            {
                Label oldest = LabelAt(0);
                if (older.Size <= room && count < maxCount && count + 2 <= maxTicks || oldest.Tick >= KeepFrom) break;
                older.Discard(oldest.EntrySize);
                cursor = Math.Max(cursor - oldest.EntrySize, 0);
            }
            if (older.Size > room || count >= maxCount) return false;
            if (older.Size + size > older.Data.Length) older.Grow((int)Math.Min(Math.Max(2L * (older.Size + size), 64 << 10), maxBytes));
            labelBytes.Clear().PutWord(NewestTick, 4).PutWord((ulong)patch.Size, 4).PutWord((ulong)Newest.Trace.Size, 4).PutWord(Newest.Traced ? 1UL : 0, 1);
            older.Push(labelBytes);
            older.Push(patch);
            older.Push(Newest.Trace);
            older.Push(labelBytes);
            count++;
            return true;
        }

        /// <summary>Goes on looking for a tick, and returns whether it is done. There is no evidence for one that is not kept.</summary>
        public bool Search(uint tick, ref long budget, out Evidence evidence)
        {
            uint reached = NewestTick;
            evidence = Newest;
            if (tick < NewestTick && count > 0 && tick >= LabelAt(0).Tick)
            {
                if (cursor == 0)
                {
                    found.Clear().Put(Newest.State);
                    cursor = older.Size;
                }
                for (; reached > tick; budget -= found.Size)
                {
                    if (budget <= 0) return false;
                    reached = StepBack(ref cursor, out evidence);
                    Undo(ref found, evidence.State);
                }
                evidence.State = found;
            }
            if (reached != tick) evidence.State = null;
            cursor = 0;
            return true;
        }
    }
}
