using System;

namespace Wsxd
{
    /// <summary>A tick's detail, as a record or as JSON, and its trace.</summary>
    internal struct Evidence
    {
        public ByteBuffer Detail, Trace;
        public bool IsJson, Traced;

        public bool HasDetail => Detail != null && Detail.Size > 0;
        public long Bytes => Detail == null ? 0 : Detail.Data.Length + Trace.Data.Length;
    }

    /// <summary>The ring of recent states for pulled details. Buffers are reused, so a full ring allocates nothing.</summary>
    internal sealed class History
    {
        readonly int maxTicks;
        readonly long maxBytes;
        Evidence[] slots = { };
        uint[] ticks = { };
        int first, count;
        long bytes;

        public History(int maxTicks, long maxBytes)
        {
            this.maxTicks = maxTicks;
            this.maxBytes = maxBytes;
        }

        /// <summary>Whether the game leaves its states to the client.</summary>
        public bool InUse => bytes > 0;

        int Slot(int i) => (first + i) % slots.Length;

        void DropOldest()
        {
            first = Slot(1);
            count--;
        }

        void Grow()
        {
            var moreSlots = new Evidence[Math.Min(2 * count + 256, maxTicks)];
            var moreTicks = new uint[moreSlots.Length];
            for (int i = 0; i < count; i++)
            {
                moreSlots[i] = slots[Slot(i)];
                moreTicks[i] = ticks[Slot(i)];
            }
            slots = moreSlots;
            ticks = moreTicks;
            first = 0;
        }

        public void ForgetFrom(long tick)
        {
            while (count > 0 && ticks[Slot(count - 1)] >= tick) count--;
        }

        /// <summary>Stores a copy, and forgets the versions that a rollback has undone.</summary>
        public void Keep(uint tick, Evidence evidence)
        {
            ForgetFrom(tick);
            if (!evidence.HasDetail) return;
            if (count == slots.Length && count < maxTicks) Grow();
            int slot = Slot(count);
            if (count == slots.Length) DropOldest();
            else if (count > 0 && slots[slot].Detail == null && bytes + evidence.Bytes > maxBytes)
            {
                slots[slot] = slots[first];
                slots[first] = default(Evidence);
                DropOldest();
            }
            bytes -= slots[slot].Bytes;
            evidence.Detail = (slots[slot].Detail ?? new ByteBuffer()).Clear().Put(evidence.Detail);
            evidence.Trace = (slots[slot].Trace ?? new ByteBuffer()).Clear().Put(evidence.Trace);
            slots[slot] = evidence;
            ticks[slot] = tick;
            bytes += evidence.Bytes;
            for (count++; bytes > maxBytes && count > 1; DropOldest())
            {
                bytes -= slots[first].Bytes;
                slots[first] = default(Evidence);
            }
        }

        /// <summary>Returns no evidence for a tick that is not kept.</summary>
        public Evidence Find(uint tick)
        {
            for (int i = 0; i < count; i++)
                if (ticks[Slot(i)] == tick) return slots[Slot(i)];
            return default(Evidence);
        }
    }
}
