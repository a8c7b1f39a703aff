using System;
using System.Collections.Generic;
using System.Globalization;

namespace Wsxd
{
    /// <summary>Says which fields of a <see cref="WsxdEvent"/> are set.</summary>
    public enum WsxdEventKind
    {
        /// <summary>Keys.</summary>
        Connected = 1,
        /// <summary>None. The client keeps trying to reconnect.</summary>
        Disconnected,
        /// <summary>Message: what the game did wrong, and the remedy.</summary>
        Error,
        /// <summary>Tick, Exact, Peers, Differing, Contributor, Message.</summary>
        Desync,
        /// <summary>Tick, Path, Suspect.</summary>
        Bundle,
        /// <summary>Tick: answer with Detail. Poll itself answers for states that the client keeps.</summary>
        WantDetail,
        /// <summary>Peer, Reliable, Data: send this to that player.</summary>
        Packet,
        /// <summary>Match, Setup, Tick (the first), LastTick, TickMs: call Begin.</summary>
        Replay,
        /// <summary>Tick, Input, Data: run that tick.</summary>
        Input,
        /// <summary>None: call End and exit.</summary>
        ReplayEnd,
    }

    /// <summary>A message from the daemon. What it lacks is empty, never null.</summary>
    public sealed class WsxdEvent
    {
        // The client handles these itself.
        internal const WsxdEventKind WantWhole = (WsxdEventKind)(-1), Keep = (WsxdEventKind)(-2);
        internal const WsxdEventKind Save = (WsxdEventKind)(-3), Load = (WsxdEventKind)(-4), Break = (WsxdEventKind)(-5);

        /// <summary>Which of the other fields are set.</summary>
        public readonly WsxdEventKind Kind;
        /// <summary>The tick in question, or the first of a replay.</summary>
        public readonly uint Tick;
        /// <summary>The last tick of a replay.</summary>
        public readonly uint LastTick;
        /// <summary>Of a desync: meant for the player's screen.</summary>
        public readonly string Message;
        /// <summary>The lobby member keys that a game carrying packets must publish.</summary>
        public readonly Dictionary<string, string> Keys = new Dictionary<string, string>();
        /// <summary>Whether Tick is the first tick that differs.</summary>
        public readonly bool Exact;
        /// <summary>The players who disagree.</summary>
        public readonly string[] Peers = { };
        /// <summary>The components that differ.</summary>
        public readonly string[] Differing = { };
        /// <summary>The first differing contributor.</summary>
        public readonly string Contributor = "";
        /// <summary>The bundle's file.</summary>
        public readonly string Path = "";
        /// <summary>"us", "them" or "unknown".</summary>
        public readonly string Suspect = "";
        /// <summary>The player to send a packet to.</summary>
        public readonly ulong Peer;
        /// <summary>Whether the packet must arrive.</summary>
        public readonly bool Reliable;
        /// <summary>A packet, or an input that was given to InputBytes.</summary>
        public readonly byte[] Data = { };
        /// <summary>The id of the recorded match.</summary>
        public readonly string Match = "";
        /// <summary>The recorded setup, as JSON.</summary>
        public readonly string Setup = "";
        /// <summary>The recorded input, as JSON.</summary>
        public readonly string Input = "";
        /// <summary>The length of a recorded tick.</summary>
        public readonly double TickMs;
        /// <summary>The whole message, as JSON.</summary>
        public readonly string Line = "";

        internal WsxdEvent(WsxdEventKind kind, string message)
        {
            Kind = kind;
            Message = message;
        }

        WsxdEvent(WsxdEventKind kind, JsonObject json, string line) : this(kind, json.Text("message"))
        {
            uint.TryParse(json.Raw(kind == WsxdEventKind.Replay ? "firstTick" : "tick"), NumberStyles.None, CultureInfo.InvariantCulture, out Tick);
            uint.TryParse(json.Raw("lastTick"), NumberStyles.None, CultureInfo.InvariantCulture, out LastTick);
            ulong.TryParse(json.Raw("peer").Trim('"'), NumberStyles.None, CultureInfo.InvariantCulture, out Peer);
            double.TryParse(json.Raw("tickMs"), NumberStyles.Float, CultureInfo.InvariantCulture, out TickMs);
            string[] keys = json.Texts("keys");
            for (int i = 0; i + 1 < keys.Length; i += 2) Keys[keys[i]] = keys[i + 1];
            Exact = json.Raw("exact") == "true";
            Reliable = json.Raw("reliable") == "true";
            Peers = json.Texts("peers");
            Differing = json.Texts("differing");
            Contributor = json.Text("contrib");
            Path = json.Text("path");
            Suspect = json.Text("suspect");
            Match = json.Text("match");
            Setup = json.Raw("setup");
            Input = json.Raw("input");
            Data = kind == Load ? FromBase64(json.Text("data")) : FromHex(json.Text(kind == WsxdEventKind.Input ? "input" : "data"));
            Line = line;
        }

        /// <summary>Returns null for what it does not know, so that a newer daemon may say more.</summary>
        internal static WsxdEvent Parse(string line)
        {
            var json = new JsonObject(line);
            WsxdEventKind kind;
            switch (json.Text("type"))
            {
                case "welcome": kind = WsxdEventKind.Connected; break;
                case "error": kind = WsxdEventKind.Error; break;
                case "desync": kind = WsxdEventKind.Desync; break;
                case "bundle": kind = WsxdEventKind.Bundle; break;
                case "want-detail": kind = WsxdEventKind.WantDetail; break;
                case "want-whole": kind = WantWhole; break;
                case "keep": kind = Keep; break;
                case "save": kind = Save; break;
                case "load": kind = Load; break;
                case "break": kind = Break; break;
                case "packet": kind = WsxdEventKind.Packet; break;
                case "replay": kind = WsxdEventKind.Replay; break;
                case "input": kind = WsxdEventKind.Input; break;
                case "replay-end": kind = WsxdEventKind.ReplayEnd; break;
                default: return null;
            }
            var message = new WsxdEvent(kind, json, line);
            return kind == WsxdEventKind.Packet && message.Data.Length == 0 ? null : message;
        }

        static byte[] FromBase64(string text)
        {
            try
            {
                return Convert.FromBase64String(text);
            }
            catch (FormatException)
            {
                return null;
            }
        }

        static byte[] FromHex(string text)
        {
            var data = new byte[text.Length % 2 == 0 ? text.Length / 2 : 0];
            for (int i = 0; i < data.Length; i++)
            {
                int value = JsonObject.ParseHex(text, 2 * i, 2);
                if (value < 0) return Array.Empty<byte>();
                data[i] = (byte)value;
            }
            return data;
        }
    }
}
