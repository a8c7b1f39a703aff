// Runs the C# client from a script; client/conformance/README.md defines the commands.
using System;
using System.Collections.Generic;
using System.Globalization;
using System.Linq;
using System.Text;
using System.Threading;
using Wsxd;

static class Driver
{
    static readonly Dictionary<string, string> keys = new Dictionary<string, string> { { "mlg.ws", "1" }, { "wsxd.ext", "1" } };
    static readonly Stack<WsxdScope> scopes = new Stack<WsxdScope>();
    static string[] words;
    static WsxdClient client;
    static WsxdState state;
    static byte[] saved = { };

    static byte[] Bytes(int i)
    {
        var bytes = new List<byte>();
        string word = i < words.Length && words[i] != "%" ? words[i] : "";
        for (int at = 0; at < word.Length; at += word[at] == '%' ? 3 : 1)
            bytes.Add(word[at] == '%' ? Convert.ToByte(word.Substring(at + 1, 2), 16) : (byte)word[at]);
        return bytes.ToArray();
    }

    static string Text(int i) => Bytes(i).Length > 0 ? Encoding.UTF8.GetString(Bytes(i)) : null;
    static long Number(int i) => long.Parse(Text(i) ?? "0", CultureInfo.InvariantCulture);
    static ulong Hex(int i) => Convert.ToUInt64(Text(i), 16);
    static string[] List(int i) => Text(i)?.Split(',') ?? new string[0];
    static ulong[] Hashes(int i) => List(i).Select(hash => Convert.ToUInt64(hash, 16)).ToArray();
    static string Truth(bool value) => value ? "true" : "false";
    static string Word(string text) => Word(Encoding.UTF8.GetBytes(text));

    static string Word(byte[] bytes) => bytes.Length == 0 ? "%" : string.Concat(
        bytes.Select(b => b <= ' ' || b > '~' || b == '%' || b == ';' ? "%" + b.ToString("x2") : ((char)b).ToString()));

    static string Summary(WsxdEvent e)
    {
        switch (e?.Kind)
        {
            case WsxdEventKind.Connected: return "connected" + string.Concat(e.Keys.Select(pair => $" {pair.Key} {pair.Value}"));
            case WsxdEventKind.Disconnected: return "disconnected";
            case WsxdEventKind.Error: return "error " + Word(e.Message);
            case WsxdEventKind.Desync:
                return $"desync {e.Tick} {Truth(e.Exact)} " + string.Join(" ",
                    new[] { e.Contributor, e.Message }.Concat(e.Peers).Concat(new[] { "/" }).Concat(e.Differing).Select(Word));
            case WsxdEventKind.Bundle: return $"bundle {e.Tick} {Word(e.Path)} {Word(e.Suspect)}";
            case WsxdEventKind.WantDetail: return $"want-detail {e.Tick}";
            case WsxdEventKind.Packet: return $"packet {e.Peer:x} {Truth(e.Reliable)} {Word(e.Data)}";
            case WsxdEventKind.Replay: return $"replay {e.Tick} {e.LastTick} {e.TickMs * 1000:F0} {Word(e.Match)} {Word(e.Setup)}";
            case WsxdEventKind.Input: return $"input {e.Tick} {Word(e.Input)} {Word(e.Data)}";
            case WsxdEventKind.ReplayEnd: return "replay-end";
            default: return "none";
        }
    }

    static WsxdMatch Match()
    {
        string flags = Text(2) ?? "";
        string[] list = List(4);
        var match = new WsxdMatch
        {
            Id = Text(1), Rollback = flags.Contains("r"), Components = List(3), Setup = Text(5),
            KeepTicks = (int)Number(6), KeepBytes = (int)Number(7),
            Authority = flags.Contains("a"), CompareTrace = flags.Contains("t"), CompareInput = flags.Contains("i"),
            Details = flags.Contains("p") ? WsxdDetails.Pull : flags.Contains("n") ? WsxdDetails.None : WsxdDetails.Push,
            Contributors = Enumerable.Range(0, list.Length / 3).Select(
                i => new WsxdContributor { Name = list[3 * i], Version = uint.Parse(list[3 * i + 1]), Every = uint.Parse(list[3 * i + 2]) }).ToArray(),
        };
        if (flags.Contains("f"))
            match.FieldTypes = new[]
            {
                new WsxdFieldType { Path = "units[].x", Type = "fixed16" },
                new WsxdFieldType { Path = "units[].mood", Names = new[] { "idle", "\"angry\"" } },
                new WsxdFieldType { Path = "ram", Layout = new[] { new WsxdByteRange { Size = 2, Name = "pc" }, new WsxdByteRange { Offset = 2, Size = 14, Name = "stack" } } },
            };
        if (!flags.Contains("x")) return match;
        match.TickMs = 16.667;
        match.HashVersion = 3;
        match.Content = "c0ffee";
        match.ModList = "[\"a\"]";
        match.Spectator = match.Resume = true;
        match.OwnerId = ulong.MaxValue;
        match.LobbyId = 7;
        return match;
    }

    static byte[] Save() => saved.Length > 0 ? saved : null;

    static void Load(uint tick, byte[] data)
    {
        if (data.Length == 0) throw new InvalidOperationException("no state");
        saved = data;
        client.Trace(0, false, "load", 0);
        client.Log(tick.ToString());
    }

    static void Run()
    {
        switch (words[0])
        {
            case "state": state = client.State((uint)Number(1)); break;
            case "object": state.Object(Text(1)); break;
            case "array": state.Array(Text(1)); break;
            case "watch": state.Watch(); break;
            case "pop": state.End(); break;
            case "int": state.Int(Text(1), Number(2)); break;
            case "uint": state.UInt(Text(1), Hex(2)); break;
            case "bool": state.Bool(Text(1), Number(2) != 0); break;
            case "f32": state.Float(Text(1), BitConverter.ToSingle(BitConverter.GetBytes((uint)Hex(2)), 0)); break;
            case "f64": state.Double(Text(1), BitConverter.ToDouble(BitConverter.GetBytes(Hex(2)), 0)); break;
            case "string": state.String(Text(1), Text(2)); break;
            case "bytes": state.Bytes(Text(1), Bytes(2)); break;
            case "zeros": state.Bytes(Text(1), new byte[Number(2)]); break;
            case "due": Console.WriteLine(Truth(state.Due(Text(1)))); break;
            case "send": state.Send(); break;
            case "open":
                client = new WsxdClient(new WsxdOptions
                {
                    Game = "driver", Build = "1.0", Env = new Dictionary<string, string> { { "flags", "-O2" } },
                    Address = Text(1), Token = Text(2), BufferBytes = (int)Number(3), Wait = Number(4) != 0,
                    Save = Number(5) != 0 ? Save : (Func<byte[]>)null, Load = Load,
                });
                break;
            case "saves": saved = Number(2) > 0 ? new byte[Number(2)] : Bytes(1); break;
            case "begin": client.Begin(Match()); break;
            case "tick":
                client.Tick((uint)Number(1), new WsxdHashes { Engine = Hex(2), Mods = Hex(3), Components = Hashes(4), Contributors = Hashes(5), Detail = Text(6) });
                break;
            case "input": client.Input(Text(1)); break;
            case "watchjson": client.WatchJson(Text(1)); break;
            case "inputbytes": client.InputBytes(Bytes(1)); break;
            case "trace": client.Trace(Number(2), Number(3) != 0, Text(1), 0); break;
            case "tracehere": client.Trace(Number(1)); break;
            case "enter": scopes.Push(client.Scope(Text(1))); break;
            case "exitscope": if (scopes.Count > 0) scopes.Pop().Dispose(); break;
            case "entity": client.Entity(Number(1)); break;
            case "entityname": client.EntityName(Text(1)); break;
            case "checkpoint": client.Checkpoint(Text(1), Hex(2)); break;
            case "checkpointstate": client.CheckpointState(Text(1), to => { to.Object(Text(2)); to.Int("x", Number(3)); to.Send(); }); break;
            case "confirm": client.Confirm((uint)Number(1)); break;
            case "detail": client.Detail((uint)Number(1), Text(2)); break;
            case "check":
                client.Check((uint)Number(1), words.Length == 2, words.Length == 2 ? null : new[] { new WsxdReason { Code = (int)Number(2), Text = Text(3) } });
                break;
            case "log": client.Log(Text(1)); break;
            case "join": client.Join(Text(1), Text(2), Text(3)); break;
            case "leave": client.Leave(); break;
            case "members": client.Members(Hex(1), new[] { new WsxdMember { Id = Hex(2), Name = Text(3), Keys = keys } }); break;
            case "packet": client.Packet(Hex(1), Bytes(2)); break;
            case "flush": client.Flush(); break;
            case "end": client.End(); break;
            case "next": Console.WriteLine(Summary(client.Next((int)Number(1)))); break;
            case "stats":
                WsxdStats s = client.Stats;
                Console.WriteLine($"{s.ShedTicks} {s.ShedDetails} {s.ShedOther} {s.LostBytes} {s.Connections} {s.QueuedBytes}");
                break;
            case "close": Console.WriteLine(Truth(client.Close())); break;
            default: throw new ArgumentException("unknown command " + words[0]);
        }
    }

    static void Main()
    {
        // A decimal comma, and a dotless lower-case I.
        Thread.CurrentThread.CurrentCulture = new CultureInfo("tr-TR");
        for (string line; (line = Console.ReadLine()) != null;)
        {
            words = line.Split(new[] { ' ' }, StringSplitOptions.RemoveEmptyEntries);
            if (words.Length > 0) Run();
        }
        client?.Dispose();
    }
}
