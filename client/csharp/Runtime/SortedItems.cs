using System;

namespace Wsxd
{
    /// <summary>The items of a map or set, and their order by key. Each key is turned into bytes that sort as it does.</summary>
    internal sealed class SortedItems
    {
        const ulong Sign = 1UL << 63;

        readonly ByteBuffer keys = new ByteBuffer();
        int[] ends = { 0 }, order = { }, merged = { };

        /// <summary>Where compiled code keeps its copy of the items.</summary>
        public Array Items = Array.Empty<object>();
        public int Count;

        public void Start(int count)
        {
            keys.Clear();
            Count = count;
            if (order.Length >= count) return;
            ends = new int[2 * count + 1];
            order = new int[2 * count];
            merged = new int[2 * count];
        }

        public void Int(long value) => UInt(unchecked((ulong)value) ^ Sign);

        public void UInt(ulong value)
        {
            keys.Reserve(8);
            for (int shift = 56; shift >= 0; shift -= 8) keys.Data[keys.Size++] = (byte)(value >> shift & 0xff);
        }

        public void Bool(bool value) => UInt(value ? 1UL : 0);

        public void Double(double value)
        {
            ulong bits = unchecked((ulong)BitConverter.DoubleToInt64Bits(value));
            UInt(double.IsNaN(value) ? 0 : bits >= Sign ? ~bits : bits | Sign);
        }

        public void String(string value)
        {
            int start = keys.Size;
            keys.Put(value);
            for (int i = start; i < keys.Size; i++) keys.Data[i]++; // UTF-8 has no 255, so this frees 0 for the end
            keys.Put('\0');
        }

        public void EndKey(int index)
        {
            ends[index + 1] = keys.Size;
            order[index] = index;
        }

        /// <summary>The index of the item at a place in the order.</summary>
        public int At(int place) => order[place];

        // A merge sort, because Array.Sort allocates when it is given a comparer.
        public void Sort()
        {
            for (int run = 1; run < Count; run *= 2)
            {
                for (int start = 0; start < Count; start += 2 * run)
                {
                    int middle = Math.Min(start + run, Count), end = Math.Min(middle + run, Count);
                    for (int to = start, a = start, b = middle; to < end; to++)
                        merged[to] = b == end || a < middle && !Before(order[b], order[a]) ? order[a++] : order[b++];
                }
                int[] spare = order;
                order = merged;
                merged = spare;
            }
        }

        // No key is the start of another.
        bool Before(int a, int b)
        {
            byte[] data = keys.Data;
            for (int i = ends[a], j = ends[b], end = ends[a + 1]; i < end; i++, j++)
                if (data[i] != data[j]) return data[i] < data[j];
            return false;
        }
    }
}
