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
        byte[] ring;
        int start, unflushed;

        public readonly int Capacity;

        public SendQueue(int capacity, bool wait)
        {
            Capacity = capacity;
            this.wait = wait;
        }

        /// <summary>Null without a daemon.</summary>
        public Link Link { get; private set; }
        public int Size { get; private set; }
        public long LostBytes { get; private set; }
        public bool Writable => Link != null && !Link.Broken;
        /// <summary>Whether the socket refused bytes at the last flush.</summary>
        public bool Backlogged => Size > unflushed;

        public void Attach(Link link)
        {
            ring = ring ?? new byte[Capacity];
            Link = link;
        }

        public void Detach()
        {
            Link.Close();
            Link = null;
            LostBytes += Size;
            Size = start = 0;
        }

        public int Limit(Priority priority) => Capacity / 16 * (int)priority;

        public bool Fits(int count, Priority priority) => count <= Limit(priority) - Size;

        /// <summary>Returns whether the line was taken.</summary>
        public bool Send(ByteBuffer line, Priority priority)
        {
            if (!Writable) return false;
            if (!Fits(line.Size, priority))
            {
                if (!wait) return false;
                Flush();
                return Link.Write(line.Data, 0, line.Size, Link.ForEver) == line.Size;
            }
            int end = start < Capacity - Size ? start + Size : start - (Capacity - Size), head = Math.Min(line.Size, Capacity - end);
            Buffer.BlockCopy(line.Data, 0, ring, end, head);
            if (head < line.Size) Buffer.BlockCopy(line.Data, head, ring, 0, line.Size - head);
            Size += line.Size;
            if ((unflushed += line.Size) >= FlushAfter) Flush();
            return true;
        }

        public void Flush() => Drain(wait ? Link.ForEver : Link.NoWait);

        public void Drain(long deadline)
        {
            unflushed = 0;
            while (Size > 0)
            {
                int count = Math.Min(Size, Capacity - start), done = Link.Write(ring, start, count, deadline);
                Size -= done;
                start = Size == 0 || start + done == Capacity ? 0 : start + done;
                if (done < count) return;
            }
        }
    }
}
