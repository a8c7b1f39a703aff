using System;

namespace Wsxd
{
    /// <summary>A queue of bytes. Its user sees to it that there is room.</summary>
    internal sealed class ByteRing
    {
        public byte[] Data = Array.Empty<byte>();
        public int Start, Size;

        int Index(int offset) => offset < Data.Length - Start ? Start + offset : offset - (Data.Length - Start);

        public void Grow(int capacity)
        {
            if (capacity <= Data.Length) return;
            var larger = new byte[capacity];
            Read(0, larger, Size);
            Data = larger;
            Start = 0;
        }

        public void Read(int offset, byte[] into, int count)
        {
            int at = Index(offset), first = Math.Min(count, Data.Length - at);
            Buffer.BlockCopy(Data, at, into, 0, first);
            if (first < count) Buffer.BlockCopy(Data, 0, into, first, count - first);
        }

        public void Read(int offset, ByteBuffer into, int count)
        {
            into.Clear().Reserve(count);
            Read(offset, into.Data, into.Size = count);
        }

        public void Push(ByteBuffer bytes)
        {
            int at = Index(Size), first = Math.Min(bytes.Size, Data.Length - at);
            Buffer.BlockCopy(bytes.Data, 0, Data, at, first);
            if (first < bytes.Size) Buffer.BlockCopy(bytes.Data, first, Data, 0, bytes.Size - first);
            Size += bytes.Size;
        }

        public void Discard(int count)
        {
            Start = count == Size ? 0 : Index(count); // so that a healthy connection touches few pages
            Size -= count;
        }
    }
}
