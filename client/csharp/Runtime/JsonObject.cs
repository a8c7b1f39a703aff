using System;
using System.Collections.Generic;
using System.Text;

namespace Wsxd
{
    /// <summary>The top-level members of one line from the daemon. Unity has no JSON library that gives raw values.</summary>
    internal sealed class JsonObject
    {
        readonly Dictionary<string, string> members = new Dictionary<string, string>();

        public JsonObject(string line)
        {
            for (int at = line.IndexOf('{'); at >= 0 && at < line.Length && (line[at] == '{' || line[at] == ',');)
            {
                if ((at = line.IndexOf('"', at)) < 0) break;
                string name = ReadString(line, ref at);
                int start = line.IndexOf(':', at) + 1;
                if (start == 0) break;
                at = SkipValue(line, start);
                members[name] = line.Substring(start, at - start).Trim();
            }
        }

        /// <summary>A member's JSON, or "" if it is absent or null.</summary>
        public string Raw(string name)
        {
            string value;
            return members.TryGetValue(name, out value) && value != "null" ? value : "";
        }

        public string Text(string name)
        {
            string raw = Raw(name);
            int at = 0;
            return raw.StartsWith("\"", StringComparison.Ordinal) ? ReadString(raw, ref at) : "";
        }

        /// <summary>The strings of an array, or the keys and values of an object.</summary>
        public string[] Texts(string name)
        {
            string raw = Raw(name);
            var texts = new List<string>();
            for (int at = 0; (at = raw.IndexOf('"', at)) >= 0;) texts.Add(ReadString(raw, ref at));
            return texts.ToArray();
        }

        /// <summary>Returns the value of count hex digits, or -1.</summary>
        public static int ParseHex(string text, int at, int count)
        {
            if (at + count > text.Length) return -1;
            int value = 0;
            for (int i = at; i < at + count; i++)
            {
                if (!Uri.IsHexDigit(text[i])) return -1;
                value = value * 16 + Uri.FromHex(text[i]);
            }
            return value;
        }

        // Returns the comma or closing bracket after the value.
        static int SkipValue(string text, int at)
        {
            for (int depth = 0; at < text.Length && (depth > 0 || ",]}".IndexOf(text[at]) < 0);)
            {
                if (text[at] == '{' || text[at] == '[') depth++;
                if (text[at] == '}' || text[at] == ']') depth--;
                if (text[at] == '"') ReadString(text, ref at);
                else at++;
            }
            return at;
        }

        // Moves from an opening quote to just past the closing one.
        static string ReadString(string text, ref int at)
        {
            int first = at + 1, end = text.IndexOf('"', first);
            if (end >= 0 && text.IndexOf('\\', first, end - first) < 0)
            {
                at = end + 1;
                return text.Substring(first, end - first);
            }
            var result = new StringBuilder();
            for (at++; at < text.Length;)
            {
                char c = text[at++];
                if (c == '"') break;
                if (c == '\\' && at < text.Length)
                {
                    c = text[at++];
                    int letter = "bfnrt".IndexOf(c), code = c == 'u' ? ParseHex(text, at, 4) : -1;
                    if (code >= 0) at += 4;
                    c = code >= 0 ? (char)code : letter >= 0 ? "\b\f\n\r\t"[letter] : c;
                }
                result.Append(c);
            }
            return result.ToString();
        }
    }
}
