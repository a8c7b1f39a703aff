using System;

namespace Wsxd
{
    /// <summary>
    /// Writes the fewest digits that read back exactly, by Raffaello Giulietti's Schubfach method.
    /// The runtimes' own formatting allocates, and differs between Mono, IL2CPP and .NET.
    /// </summary>
    internal sealed class FloatText
    {
        const int MinPower = -292, MaxPower = 324, BigWords = 40;

        // The leading 128 bits of each power of ten, rounded up; computed on first use.
        readonly ulong[] powerHigh = new ulong[MaxPower - MinPower + 1], powerLow = new ulong[MaxPower - MinPower + 1];
        readonly uint[] big = new uint[BigWords];
        readonly ByteBuffer digitText = new ByteBuffer();

        public void Put(ByteBuffer output, ulong bits, bool isDouble)
        {
            int fractionBits = isDouble ? 52 : 23, top = isDouble ? 2047 : 255, exponent = 0;
            int biased = (int)(bits >> fractionBits) & top;
            bool negative = bits >> (isDouble ? 63 : 31) != 0;
            ulong hidden = 1UL << fractionBits, fraction = bits & (hidden - 1), digits = 0;
            if (biased == top)
            {
                output.Put(fraction != 0 ? "\"NaN\"" : negative ? "\"-Infinity\"" : "\"Infinity\"");
                return;
            }
            if (negative) output.Put('-');
            if (biased != 0 || fraction != 0)
                digits = Shortest(biased != 0 ? hidden | fraction : fraction, Math.Max(biased, 1) - top / 2 - fractionBits,
                    fraction == 0 && biased > 1, out exponent);
            PutDecimal(output, digits, exponent);
        }

        /// <summary>Returns digits such that digits * 10^exponent reads back as significand * 2^binary.</summary>
        ulong Shortest(ulong significand, int binary, bool narrowBelow, out int exponent)
        {
            exponent = (binary * 1262611 - (narrowBelow ? 524031 : 0)) >> 22;
            int shift = binary + (-exponent * 1741647 >> 19) + 1, power = -exponent - MinPower;
            if (powerHigh[power] == 0) ComputePower(-exponent);
            ulong odd = significand & 1;
            ulong lower = Scale(power, (4 * significand - (narrowBelow ? 1UL : 2UL)) << shift) + odd;
            ulong value = Scale(power, 4 * significand << shift);
            ulong upper = Scale(power, (4 * significand + 2) << shift) - odd;
            ulong digits = value / 4, tens = digits / 10 * 10;
            if (digits >= 10 && (lower <= 4 * tens) != (4 * tens + 40 <= upper)) return lower <= 4 * tens ? tens : tens + 10;
            if ((lower <= 4 * digits) != (4 * digits + 4 <= upper)) return lower <= 4 * digits ? digits : digits + 1;
            return value > 4 * digits + 2 || value == 4 * digits + 2 && (digits & 1) != 0 ? digits + 1 : digits;
        }

        /// <summary>Scales, and sets the lowest bit if anything was rounded off.</summary>
        ulong Scale(int power, ulong value)
        {
            ulong low = unchecked(powerHigh[power] * value), fraction = unchecked(low + MultiplyHigh(powerLow[power], value));
            return (MultiplyHigh(powerHigh[power], value) + (fraction < low ? 1UL : 0)) | (fraction > 1 ? 1UL : 0);
        }

        static ulong MultiplyHigh(ulong a, ulong b)
        {
            ulong middle = (a >> 32) * (b & uint.MaxValue) + ((a & uint.MaxValue) * (b & uint.MaxValue) >> 32);
            ulong cross = (a & uint.MaxValue) * (b >> 32) + (middle & uint.MaxValue);
            return (a >> 32) * (b >> 32) + (middle >> 32) + (cross >> 32);
        }

        void ComputePower(int exponent)
        {
            Array.Clear(big, 0, BigWords);
            big[exponent < 0 ? BigWords - 1 : 4] = 1;
            for (int step = 0; step < Math.Abs(exponent); step++)
            {
                ulong carry = 0;
                for (int i = 0; i < BigWords; i++)
                {
                    int word = exponent < 0 ? BigWords - 1 - i : i;
                    ulong wide = exponent < 0 ? carry << 32 | big[word] : big[word] * 10UL + carry;
                    big[word] = (uint)((exponent < 0 ? wide / 10 : wide) & uint.MaxValue);
                    carry = exponent < 0 ? wide % 10 : wide >> 32;
                }
            }
            ulong high = 0, low = 0;
            for (int bit = BigWords * 32 - 1; high >> 63 == 0; bit--)
            {
                high = high << 1 | low >> 63;
                low = low << 1 | (big[bit / 32] >> (bit % 32) & 1);
            }
            powerHigh[exponent - MinPower] = high;
            powerLow[exponent - MinPower] = exponent < 0 || exponent > 55 ? low + 1 : low; // 5^55 is the last to fit exactly
        }

        void PutDecimal(ByteBuffer output, ulong digits, int exponent)
        {
            byte[] text = digitText.Clear().PutUInt(digits).Data;
            int count = digitText.Size, point = count + exponent;
            while (count > 1 && text[count - 1] == '0') count--;
            if (point < -4 || point > 15)
            {
                output.Put(text, 0, 1);
                if (count > 1) output.Put('.').Put(text, 1, count - 1);
                output.Put(point > 0 ? "e+" : "e-").Put(Math.Abs(point - 1) < 10 ? "0" : "").PutInt(Math.Abs(point - 1));
                return;
            }
            if (point <= 0) output.Put('0');
            for (int i = Math.Min(point, 0); i < Math.Max(count, point + 1); i++)
            {
                if (i == point) output.Put('.');
                output.Put(i >= 0 && i < count ? (char)text[i] : '0');
            }
        }
    }
}
