using System;
using System.Runtime.CompilerServices;

namespace Wsxd
{
    /// <summary>Makes patches, by the steps of internal/patch/differ.go, which explains them.</summary>
    internal sealed class Differ
    {
        const int Nearby = 20, Window = 8, Stride = 4, DebtLimit = 128, EntitySize = 1024, Repayment = 8;
        const int Reach = 16, ProbeGap = 24, IdleProbes = 8192, Sample = 32, StepWorth = 6, WasteLimit = 256;
        const uint Prime1 = 2654435761, Prime2 = 2246822519, Prime3 = 3266489917, Prime4 = 668265263, Prime5 = 374761393;

        readonly ByteBuffer patch = new ByteBuffer();
        // Without unsafe code, the fast way to read bytes as words is to copy them.
        readonly uint[] words = new uint[1024];
        readonly ulong[] ours = new ulong[64], theirs = new ulong[64];
        int[] table = { };
        byte[] source, target;
        int sourceSize, targetSize, indexed, shift, cursor, nextProbe, misses;
        int t, b; // the place in the target and in the source, which is the patch's base

        /// <summary>Returns the patch, which holds until the next one.</summary>
        public ByteBuffer Make(ByteBuffer from, ByteBuffer to)
        {
            source = from.Data;
            sourceSize = from.Size;
            target = to.Data;
            targetSize = to.Size;
            t = b = indexed = cursor = nextProbe = misses = 0;
            patch.Clear().Put('\u0001').PutVarint((ulong)targetSize).PutWord(Checksum(), 4);
            int written = 0, debt = 0, waste = 0, wasteFrom = 0;
            while (sourceSize > 0 && t < targetSize)
            {
                int n = CommonPrefix();
                if (n > 0)
                {
                    Step(written, n);
                    debt = Math.Max(debt + t - written + 2 - Math.Max(n - EntitySize, 0) / Repayment, 0);
                    waste += Math.Min(t - written, Nearby) + StepWorth - n;
                    Move(n, n);
                    written = t;
                }
                if (waste <= 0)
                {
                    waste = 0;
                    wasteFrom = t;
                }
                else if (waste > WasteLimit)
                {
                    b = Math.Min(b + t - wasteFrom, sourceSize);
                    t = Math.Min(2 * t - wasteFrom, targetSize);
                    waste = WasteLimit / 2;
                }
                NextPlace(debt);
            }
            t = targetSize;
            if (written < t) Step(written, 0);
            return patch;
        }

        /// <summary>Only patches that this client made from this base are applied.</summary>
        public static void Apply(ByteBuffer into, ByteBuffer from, ByteBuffer patch)
        {
            int at = 1, cursor = 0;
            into.Clear().Reserve((int)patch.ReadVarint(ref at));
            for (at += 4; at < patch.Size;)
            {
                int head = (int)patch.ReadVarint(ref at);
                into.Put(patch.Data, at, head >> 1);
                at += head >> 1;
                cursor += (head >> 1) + ((head & 1) != 0 ? (int)Record.Unzigzag(patch.ReadVarint(ref at)) : 0);
                int n = (int)patch.ReadVarint(ref at);
                if (n > 0) into.Put(from.Data, cursor, n);
                cursor += n;
            }
        }

        void Step(int written, int n)
        {
            int literal = t - written, seek = n > 0 ? b - cursor - literal : 0;
            patch.PutVarint((ulong)(2 * literal + (seek != 0 ? 1 : 0))).Put(target, written, literal);
            if (seek != 0) patch.PutVarint(Record.Zigzag(seek));
            patch.PutVarint((ulong)n);
            cursor = b + n;
        }

        bool Move(int inTarget, int inSource)
        {
            t += inTarget;
            b += inSource;
            return true;
        }

        int CommonPrefix()
        {
            byte[] x = target, y = source;
            ulong[] xs = ours, ys = theirs;
            int size = Math.Min(targetSize - t, sourceSize - b), n = 0, i = t, j = b;
            while (n < size && n < 32 && x[i + n] == y[j + n]) n++;
            if (n < 32) return n;
            for (int equal = xs.Length; equal == xs.Length; n += 8 * equal)
            {
                int count = Math.Min((size - n) / 8, xs.Length);
                Buffer.BlockCopy(x, i + n, xs, 0, 8 * count);
                Buffer.BlockCopy(y, j + n, ys, 0, 8 * count);
                int k = 0;
                while (k + 3 < count && (xs[k] ^ ys[k] | xs[k + 1] ^ ys[k + 1] | xs[k + 2] ^ ys[k + 2] | xs[k + 3] ^ ys[k + 3]) == 0) k += 4;
                while (k < count && xs[k] == ys[k]) k++;
                equal = k;
            }
            while (n < size && x[i + n] == y[j + n]) n++;
            return n;
        }

        void NextPlace(int debt)
        {
            int atT = t, atB = b;
            bool found = Realign();
            if (debt > DebtLimit) Index(atB, debt);
            if (!found) Scan(debt);
            if (!found || atB >= indexed || atT < nextProbe) return;
            int from = Probe(atT);
            bool better = from >= 0 && Likeness(atT, from) > Likeness(atT, b - (t - atT)) + 1;
            if (better) Move(atT - t, from - b);
            misses = better ? 0 : Math.Min(misses + 1, sourceSize / IdleProbes);
            nextProbe = atT + ProbeGap + misses;
        }

        [MethodImpl(MethodImplOptions.AggressiveInlining)]
        static uint Load(byte[] data, int at) => unchecked((uint)(data[at] | data[at + 1] << 8 | data[at + 2] << 16 | data[at + 3] << 24));

        [MethodImpl(MethodImplOptions.AggressiveInlining)]
        bool Same(int inTarget, int inSource) => target[inTarget] == source[inSource] && Load(target, inTarget) == Load(source, inSource);

        bool SameWindow(int inTarget, int inSource) => inSource + Window <= sourceSize && Same(inTarget, inSource) && Same(inTarget + 4, inSource + 4);

        bool Realign()
        {
            int last = Math.Min(Nearby, Math.Min(targetSize - t, sourceSize - b) - 4);
            for (int i = 1; i <= last; i++)
                if (Same(t + i, b + i)) return Move(i, i);
            for (int i = 1; i <= last; i++)
                for (int j = i - 1; j >= 0; j--)
                {
                    if (Same(t + i, b + j)) return Move(i, j);
                    if (Same(t + j, b + i)) return Move(j, i);
                }
            return false;
        }

        void Scan(int debt)
        {
            int startT = t, startB = b;
            for (; t + Window <= targetSize; t += 1 + (t - startT) / 256 * 2)
            {
                if (!SameWindow(t, b = startB + t - startT))
                {
                    Index(startB, debt + t - startT + DebtLimit);
                    if (!SameWindow(t, b = Lookup(t))) continue;
                }
                while (t > startT && b > 0 && target[t - 1] == source[b - 1]) Move(-1, -1);
                return;
            }
            t = targetSize;
        }

        [MethodImpl(MethodImplOptions.AggressiveInlining)]
        uint Slot(uint low, uint high) => unchecked((low * Prime1 + high) * Prime2) >> shift;

        int Lookup(int at) => table[Slot(Load(target, at), Load(target, at + 4))];

        void Index(int around, int debt)
        {
            if (indexed == 0)
            {
                for (shift = 24; sourceSize / 8 >> (32 - shift) != 0;) shift--;
                if (table.Length < 1 << (32 - shift)) table = new int[1 << (32 - shift)];
                Array.Clear(table, 0, 1 << (32 - shift));
            }
            int span = Math.Min(debt, sourceSize / Reach + 1) * Reach;
            int at = Math.Max(indexed, (around - span) & -Stride), end = Math.Min(around + span, sourceSize - Window);
            for (uint low = at <= end ? Load(source, at) : 0, high; at <= end; at += Stride, low = high)
                table[Slot(low, high = Load(source, at + 4))] = at;
            indexed = Math.Max(at, Stride);
        }

        int Probe(int changed)
        {
            int best = -1, most = 0;
            for (int at = Math.Max(changed - Window + 1, 0); at <= changed && at + Window <= targetSize; at++)
            {
                int from = Lookup(at), n = SameWindow(at, from) ? Likeness(changed, from + changed - at) : 0;
                if (n <= most) continue;
                best = from + changed - at;
                most = n;
            }
            return best;
        }

        int Likeness(int inTarget, int inSource)
        {
            if (inSource < 0 || inSource + Sample > sourceSize || inTarget + Sample > targetSize) return 0;
            int equal = 0;
            for (int i = 0; i < Sample; i++)
                if (target[inTarget + i] == source[inSource + i]) equal++;
            return equal;
        }

        [MethodImpl(MethodImplOptions.AggressiveInlining)]
        static uint Rotate(uint x, int n) => x << n | x >> (32 - n);

        // XXH32 with seed 0.
        uint Checksum()
        {
            unchecked
            {
                uint v1 = Prime1 + Prime2, v2 = Prime2, v3 = 0, v4 = 0 - Prime1, h = Prime5;
                uint[] w = words;
                int at = 0;
                for (int count; (count = Math.Min((targetSize - at) / 16 * 4, w.Length)) > 0; at += 4 * count)
                {
                    if (BitConverter.IsLittleEndian) Buffer.BlockCopy(target, at, w, 0, 4 * count);
                    else for (int i = 0; i < count; i++) w[i] = Load(target, at + 4 * i);
                    for (int i = 0; i < count; i += 4)
                    {
                        v1 = Rotate(v1 + w[i] * Prime2, 13) * Prime1;
                        v2 = Rotate(v2 + w[i + 1] * Prime2, 13) * Prime1;
                        v3 = Rotate(v3 + w[i + 2] * Prime2, 13) * Prime1;
                        v4 = Rotate(v4 + w[i + 3] * Prime2, 13) * Prime1;
                    }
                }
                if (at > 0) h = Rotate(v1, 1) + Rotate(v2, 7) + Rotate(v3, 12) + Rotate(v4, 18);
                for (h += (uint)targetSize; at + 4 <= targetSize; at += 4) h = Rotate(h + Load(target, at) * Prime3, 17) * Prime4;
                for (; at < targetSize; at++) h = Rotate(h + target[at] * Prime5, 11) * Prime1;
                h = (h ^ h >> 15) * Prime2;
                h = (h ^ h >> 13) * Prime3;
                return h ^ h >> 16;
            }
        }
    }
}
