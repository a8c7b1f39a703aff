using System;

namespace Wsxd
{
    /// <summary>How many sixteenths of the queue a line may fill.</summary>
    internal enum Priority
    {
        Optional = 12, // details, traces and logs
        Essential = 15, // hashes, inputs, checks and packets
        Urgent = 16, // lines that give the others their meaning
    }

    /// <summary>A ring of bytes before a link. Lines enter whole, so the daemon always sees a prefix of what was queued.</summary>
    internal sealed class SendQueue
    {
        const int FlushAfter = 64 << 10;

        readonly bool wait;
        readonly ByteRing ring = new ByteRing();
        int unflushed;
        int excess; // the bytes of one large line, which do not count

        public readonly int Capacity;
        /// <summary>Whether the daemon offers the state stream.</summary>
        public bool Streams;

        public SendQueue(int capacity, bool wait)
        {
            Capacity = capacity;
            this.wait = wait;
        }

        /// <summary>Null without a daemon.</summary>
        public Link Link { get; private set; }
        public int Size => ring.Size;
        public long LostBytes { get; private set; }
        public bool Writable => Link != null && !Link.Broken;
        /// <summary>Whether the socket refused bytes at the last flush.</summary>
        public bool Backlogged => Size > unflushed;

        public void Attach(Link link)
        {
            ring.Grow(Capacity);
            Streams = false;
            Link = link;
        }

        public void Detach()
        {
            Link.Close();
            Link = null;
            LostBytes += Size;
            ring.Size = ring.Start = excess = 0;
        }

        public int Limit(Priority priority) => Capacity / 16 * (int)priority;

        public bool Fits(int count, Priority priority) => count <= Limit(priority) - (Size - excess);

        /// <summary>
        /// Whether a line may be the one beyond the capacity. That is worth its delay where the states after it are small patches.
        /// </summary>
        public bool MayExceed(int count) => Streams && excess == 0 && count > Limit(Priority.Optional) / 2 && count <= Link.MaxLine;

        /// <summary>Returns whether the line was taken.</summary>
        public bool Send(ByteBuffer line, Priority priority)
        {
            if (!Writable) return false;
            if (!Fits(line.Size, priority))
            {
                if (wait) return SendWaiting(line);
                if (!MayExceed(line.Size)) return false;
                excess = line.Size;
                if (ring.Data.Length - Capacity < excess) ring.Grow(Capacity + excess + excess / 8);
            }
            ring.Push(line);
            if ((unflushed += line.Size) >= FlushAfter) Flush();
            return true;
        }

        public bool SendWaiting(ByteBuffer line)
        {
            Drain(Link.ForEver);
            return Link.Write(line.Data, 0, line.Size, Link.ForEver) == line.Size;
        }

        public void Flush() => Drain(wait ? Link.ForEver : Link.NoWait);

        public void Drain(long deadline)
        {
            unflushed = 0;
            while (Size > 0)
            {
                int count = Math.Min(Size, ring.Data.Length - ring.Start), done = Link.Write(ring.Data, ring.Start, count, deadline);
                ring.Discard(done);
                excess = Math.Max(excess - done, 0);
                if (done < count) return;
            }
        }
    }
}
