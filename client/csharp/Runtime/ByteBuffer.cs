using System;
using System.Collections.Generic;
using System.Runtime.CompilerServices;
using System.Text;

namespace Wsxd
{
    /// <summary>Growing bytes, with JSON writers that allocate nothing and ignore the culture.</summary>
    internal sealed class ByteBuffer
    {
        const string HexDigits = "0123456789abcdef";
        static readonly byte[] Base64Digits = Encoding.ASCII.GetBytes("ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/");

        public byte[] Data = Array.Empty<byte>();
        public int Size;
        ByteBuffer utf8; // scratch for PutString

        [MethodImpl(MethodImplOptions.AggressiveInlining)]
        public void Reserve(int extra)
        {
            if (Data.Length - Size < extra) Array.Resize(ref Data, Size + extra + (Size + extra) / 4 + 64);
        }

        public ByteBuffer Clear()
        {
            Size = 0;
            return this;
        }

        [MethodImpl(MethodImplOptions.AggressiveInlining)]
        public ByteBuffer Put(char ascii)
        {
            Reserve(1);
            Data[Size++] = (byte)ascii;
            return this;
        }

        public ByteBuffer Put(byte[] bytes, int offset, int count)
        {
            Reserve(count);
            if (count > 8) Buffer.BlockCopy(bytes, offset, Data, Size, count);
            else for (int i = 0; i < count; i++) Data[Size + i] = bytes[offset + i];
            Size += count;
            return this;
        }

        public ByteBuffer Put(ByteBuffer other) => Put(other.Data, 0, other.Size);

        public ByteBuffer Put(string text) => Put(text, 0);

        /// <summary>Appends text from start on, as UTF-8.</summary>
        public ByteBuffer Put(string text, int start)
        {
            if (text == null) return this;
            Reserve(text.Length - start);
            byte[] data = Data;
            int size = Size, i = start;
            for (; i < text.Length && text[i] < 0x80; i++) data[size++] = (byte)text[i];
            Size = size;
            if (i == text.Length) return this;
            Reserve(3 * (text.Length - i));
            Size += Encoding.UTF8.GetBytes(text, i, text.Length - i, Data, Size);
            return this;
        }

        /// <summary>Appends the low count bytes, little-endian.</summary>
        public ByteBuffer PutWord(ulong word, int count)
        {
            for (Reserve(count); count-- > 0; word >>= 8) Data[Size++] = (byte)(word & 0xff);
            return this;
        }

        public ByteBuffer PutVarint(ulong value)
        {
            for (Reserve(10); value >= 0x80; value >>= 7) Data[Size++] = (byte)(value & 0x7f | 0x80);
            Data[Size++] = (byte)value;
            return this;
        }

        public ulong ReadVarint(ref int at)
        {
            ulong value = 0;
            for (int shift = 0; ; shift += 7)
            {
                value |= (ulong)(Data[at] & 0x7f) << shift;
                if (Data[at++] < 0x80) return value;
            }
        }

        public ByteBuffer PutBase64(ByteBuffer other)
        {
            Put('"').Reserve(other.Size / 3 * 4 + 4);
            byte[] data = Data, bytes = other.Data, digits = Base64Digits;
            int at = Size, count = other.Size, i = 0;
            for (; i < count; i += 3, at += 4)
            {
                int group = bytes[i] << 16 | (i + 1 < count ? bytes[i + 1] << 8 : 0) | (i + 2 < count ? bytes[i + 2] : 0);
                data[at] = digits[group >> 18];
                data[at + 1] = digits[group >> 12 & 63];
                data[at + 2] = digits[group >> 6 & 63];
                data[at + 3] = digits[group & 63];
            }
            for (Size = at; i > count; i--) data[--at] = (byte)'=';
            return Put('"');
        }

        public ByteBuffer PutUInt(ulong value)
        {
            Reserve(20);
            int count = CountDigits(value);
            for (int i = count - 1; i >= 0; i--, value /= 10) Data[Size + i] = (byte)('0' + value % 10);
            Size += count;
            return this;
        }

        static int CountDigits(ulong value)
        {
            int count = 1;
            for (ulong limit = 10; count < 20 && value >= limit; limit = unchecked(limit * 10)) count++;
            return count;
        }

        public ByteBuffer PutInt(long value) => value < 0 ? Put('-').PutUInt((ulong)~value + 1) : PutUInt((ulong)value);

        public ByteBuffer PutHash(ulong hash)
        {
            Reserve(18);
            byte[] data = Data;
            int at = Size;
            data[at] = data[at + 17] = (byte)'"';
            for (int i = 16; i > 0; i--, hash >>= 4) data[at + i] = (byte)HexDigits[(int)(hash & 15)];
            Size += 18;
            return this;
        }

        public ByteBuffer PutHex(byte[] bytes, int offset, int count)
        {
            Put('"');
            for (int i = offset; i < offset + count; i++) Put(HexDigits[bytes[i] >> 4]).Put(HexDigits[bytes[i] & 15]);
            return Put('"');
        }

        /// <summary>A byte that is not UTF-8, as at the end of a cut name, shows as the Latin-1 character.</summary>
        public ByteBuffer PutQuoted(byte[] text, int offset, int count)
        {
            Put('"');
            for (int i = offset, end = offset + count; i < end; i++)
            {
                byte b = text[i];
                int length = b >= 0xf0 ? 4 : b >= 0xe0 ? 3 : b >= 0xc0 ? 2 : 0;
                if (length > 0 && i + length <= end)
                {
                    Put(text, i, length);
                    i += length - 1;
                }
                else if (b < ' ' || b >= 0x80) Put("\\u00").Put(HexDigits[b >> 4]).Put(HexDigits[b & 15]);
                else if (b == '"' || b == '\\') Put('\\').Put((char)b);
                else Put((char)b);
            }
            return Put('"');
        }

        public ByteBuffer PutString(string text)
        {
            utf8 = (utf8 ?? new ByteBuffer()).Clear().Put(text);
            return PutQuoted(utf8.Data, 0, utf8.Size);
        }

        /// <summary>Appends the game's own JSON on one line.</summary>
        public ByteBuffer PutRaw(string json)
        {
            if (string.IsNullOrEmpty(json)) return this;
            int start = Size;
            Put(json, json[0] == '\ufeff' ? 1 : 0);
            for (int i = start; i < Size; i++)
                if (Data[i] == '\n') Data[i] = (byte)' ';
            return this;
        }

        public ByteBuffer PutKey(string key) => Put(',').Put('"').Put(key).Put('"').Put(':');

        public ByteBuffer PutStringIf(string key, string text) => string.IsNullOrEmpty(text) ? this : PutKey(key).PutString(text);

        public ByteBuffer PutRawIf(string key, string json) => string.IsNullOrEmpty(json) ? this : PutKey(key).PutRaw(json);

        public ByteBuffer PutUIntIf(string key, ulong value) => value == 0 ? this : PutKey(key).PutUInt(value);

        public ByteBuffer PutTrueIf(string key, bool value) => value ? PutKey(key).Put("true") : this;

        public ByteBuffer PutPairs(string key, IDictionary<string, string> pairs)
        {
            PutKey(key).Put('{');
            if (pairs != null)
                foreach (KeyValuePair<string, string> pair in pairs) NextItem().PutString(pair.Key).Put(':').PutString(pair.Value);
            return Put('}');
        }

        /// <summary>Puts a comma unless this is the first item of its object or array.</summary>
        public ByteBuffer NextItem() => Data[Size - 1] == '{' || Data[Size - 1] == '[' ? this : Put(',');

        public ByteBuffer StartLine(string type) => Clear().Put("{\"type\":\"").Put(type).Put('"');

        public ByteBuffer StartLine(string type, uint tick) => StartLine(type).Put(",\"tick\":").PutUInt(tick);

        public ByteBuffer EndLine() => Put('}').Put('\n');
    }
}
