// Describes states by reflection and by hand, for describe_csharp_test.go. Usage: Describe ADDRESS.
// Each case is a match: tick 1 by reflection, tick 2 by hand. The client logs each error.
using System;
using System.Collections.Generic;
using Wsxd;

#pragma warning disable 67, 169, 414, 649 // fields that only reflection reads

namespace UnityEngine
{
    class Component { int instanceId = 77; }
    struct Vector2 { public float x, y; }
}

static class Describe
{
    enum Team : sbyte { Red = -3 }
    [Flags] enum Mask : ulong { Top = 1UL << 63 }
    struct Cell { public int X, Y; }

    class Scalars
    {
        sbyte i8 = -8; short i16 = -16; int i32 = int.MinValue; long i64 = long.MinValue;
        byte u8 = 255; ushort u16 = 65535; uint u32 = uint.MaxValue; ulong u64 = ulong.MaxValue;
        char letter = 'é'; bool yes = true; float nan = float.NaN; double tiny = double.Epsilon; string text = "é\n", none;
        Team team = Team.Red; Mask mask = Mask.Top; int? some = 4; Cell? nothing;
        TimeSpan span = TimeSpan.FromTicks(5); decimal money = 1.5m; byte[] blob = { 1, 2 };
    }

    class Base : UnityEngine.Component { int id = 1; protected readonly UnityEngine.Vector2 at = new UnityEngine.Vector2 { x = 2 }; }

    class Derived : Base
    {
        static int shared;
        int id = 2;
        [WsxdName("hp")] public int Health { get; private set; } = 3;
        [WsxdSkip] public int Cache { get; set; }
        [WsxdSkip] Action skipped;
        int Computed => 5;
        public event Action Died;
        WsxdClient wsxd;
        int last = 4;
    }

    interface IPlan { }
    class Chase : IPlan { public int Target = 1; }
    class Flee : Chase { }
    struct Wait : IPlan { public int Target; }
    class Kinds { IPlan[] plans = { new Chase(), new Wait(), null }; Chase chase = new Flee(); object number = 5, gate = new object(); }

    class Collections
    {
        List<Cell> list = new List<Cell> { new Cell { X = 1, Y = 2 } };
        int[,] grid = { { 1, 2, 3 }, { 4, 5, 6 } };
        Queue<Team> queue = new Queue<Team>(new[] { Team.Red });
        IList<int[]> jagged = new List<int[]> { new[] { 1 }, null };
        HashSet<float> set = new HashSet<float> { 2, -1, -3 };
        Dictionary<int, Chase> byId = new Dictionary<int, Chase> { { 10, new Chase() }, { -1, null }, { 9, new Chase() } };
        Dictionary<string, int> byName = new Dictionary<string, int> { { "ab", 1 }, { "a", 2 }, { "B", 3 } };
        Dictionary<Cell, bool> byCell = new Dictionary<Cell, bool> { { new Cell { X = 1, Y = 1 }, true }, { new Cell { X = 1, Y = -1 }, false } };
    }

    struct Tree { public List<Tree> Twigs; }
    class Path : List<char> { }

    class Rarer
    {
        Tree tree = new Tree { Twigs = new List<Tree> { new Tree() } };
        Path path = new Path { 'a' };
        LinkedList<short> linked = new LinkedList<short>(new short[] { 1, 2 });
        IEnumerable<int> wrapped = new List<int> { 3 }.AsReadOnly();
        SortedDictionary<Team, Cell?> byTeam = new SortedDictionary<Team, Cell?> { { Team.Red, new Cell() } };
        HashSet<ValueTuple<string, bool>> tuples = new HashSet<ValueTuple<string, bool>> { ValueTuple.Create("ab", false), ValueTuple.Create("a", true) };
        Dictionary<ulong, Dictionary<uint, int>> nested = new Dictionary<ulong, Dictionary<uint, int>> { { ulong.MaxValue, new Dictionary<uint, int> { { 1, 2 } } }, { 0, new Dictionary<uint, int>() } };
    }

    struct Unit { public int X; [WsxdLocal] public int Frame; [WsxdWatch] public Cell Goal { get; set; } }
    class Marked { List<Unit> units = new List<Unit> { new Unit { X = 1, Frame = 2 } }; int[] plain = { 3 }; [WsxdLocal] float fps = 60; int rare = 1; }

    class Node { public int Id; public Node Next; public List<Node> Friends; }
    class Graph { public Node First, Second; }
    class Refused { int before = 1; Action act; IntPtr handle; Dictionary<Node, int> byNode; Random random; UnityEngine.Component body; int after = 2; }

    class Holder { int before = 1; IEnumerable<int> items = new System.Collections.ObjectModel.Collection<int>(new Changing()); }
    // As when another thread changes it.
    class Changing : List<int>, IEnumerable<int>
    {
        public new IEnumerator<int> GetEnumerator() { yield return 1; throw new InvalidOperationException("It was changed."); }
        System.Collections.IEnumerator System.Collections.IEnumerable.GetEnumerator() => GetEnumerator();
    }

    static WsxdClient client;
    static WsxdState s;

    static void Case(string name, object state, Action byHand = null, int ticks = 1)
    {
        client.Begin(new WsxdMatch { Id = name, Components = new[] { "units" }, Contributors = new[] { new WsxdContributor { Name = "rare", Every = 100 } } });
        for (int i = 0; i < ticks; i++)
        {
            client.State(1).Describe(state).Send();
            while (client.Poll() != null) { }
        }
        if (byHand == null) return;
        s = client.State(2);
        byHand();
        s.Send();
    }

    static void Object(string name, Action within) { s.Object(name); within(); s.End(); }
    static void Array(string name, Action within) { s.Array(name); within(); s.End(); }
    static void Ints(string name, params int[] values) => Array(name, () => { foreach (int value in values) s.Int(null, value); });
    static void WriteCell(string name, int x, int y) => Object(name, () => { s.Int("X", x); s.Int("Y", y); });
    static void WritePlan(string name, string type, int target) => Object(name, () => { if (type != null) s.String("$type", type); s.Int("Target", target); });

    static void Main(string[] args)
    {
        client = new WsxdClient(new WsxdOptions { Game = "describe", Address = args[0], Wait = true });
        Case("scalars", new Scalars(), () =>
        {
            s.Int("i8", -8); s.Int("i16", -16); s.Int("i32", int.MinValue); s.Int("i64", long.MinValue);
            s.UInt("u8", 255); s.UInt("u16", 65535); s.UInt("u32", uint.MaxValue); s.UInt("u64", ulong.MaxValue);
            s.UInt("letter", 'é'); s.Bool("yes", true); s.Float("nan", float.NaN); s.Double("tiny", double.Epsilon); s.String("text", "é\n"); s.String("none", null);
            s.Int("team", -3); s.UInt("mask", 1UL << 63); s.Int("some", 4); s.String("nothing", "<null>");
            s.Int("span", 5); s.String("money", "1.5"); s.Bytes("blob", new byte[] { 1, 2 });
        });
        Case("inheritance", new Derived(), () =>
        {
            s.Int("Base_id", 1);
            Object("at", () => { s.Float("x", 2); s.Float("y", 0); });
            s.Int("id", 2); s.Int("hp", 3); s.Int("last", 4);
        });
        Case("kinds", new Kinds(), () =>
        {
            Array("plans", () => { WritePlan(null, "Chase", 1); WritePlan(null, "Wait", 0); s.String(null, "<null>"); });
            WritePlan("chase", "Flee", 1);
            s.Int("number", 5);
            Object("gate", () => { });
        });
        Case("collections", new Collections(), () =>
        {
            Array("list", () => WriteCell(null, 1, 2));
            Array("grid", () => { Ints(null, 1, 2, 3); Ints(null, 4, 5, 6); });
            Ints("queue", -3);
            Array("jagged", () => { Ints(null, 1); s.String(null, "<null>"); });
            Array("set", () => { s.Float(null, -3); s.Float(null, -1); s.Float(null, 2); });
            Object("byId", () => { s.String("-1", "<null>"); WritePlan("9", null, 1); WritePlan("10", null, 1); });
            Object("byName", () => { s.Int("B", 3); s.Int("a", 2); s.Int("ab", 1); });
            Array("byCell", () => { foreach (int y in new[] { -1, 1 }) Object(null, () => { WriteCell("key", 1, y); s.Bool("value", y > 0); }); });
        });
        Case("rarer", new Rarer(), () =>
        {
            Object("tree", () => Array("Twigs", () => Object(null, () => s.String("Twigs", "<null>"))));
            Ints("path", 'a'); Ints("linked", 1, 2); Ints("wrapped", 3);
            Object("byTeam", () => WriteCell("-3", 0, 0));
            Array("tuples", () => { foreach (string text in new[] { "a", "ab" }) Object(null, () => { s.String("Item1", text); s.Bool("Item2", text == "a"); }); });
            Object("nested", () => { Object("0", () => { }); Object("18446744073709551615", () => s.Int("1", 2)); });
        });
        Case("marks", new Marked(), () =>
        {
            Array("units", () => Object(null, () => s.Int("X", 1)));
            Ints("plain", 3);
            Object("local", () => { Array("units", () => Object(null, () => s.Int("Frame", 2))); s.Float("fps", 60); });
            s.Watch();
            Array("units", () => Object(null, () => WriteCell("Goal", 0, 0)));
        });
        Orders();
        Troubles();
        client.End();
        client.Close();
        Stale(args[0]);
    }

    static void Stale(string address)
    {
        client = new WsxdClient(new WsxdOptions { Game = "describe", Address = address, Wait = true });
        client.Begin(new WsxdMatch { Id = "m", Rollback = true, CompareTrace = true });
        client.State(1).Describe(new Holder()).Send();
        client.CheckpointState("moves", probe => probe.Describe(new Holder()));
        client.State(2).Describe(new Node()).Send();
        client.Flush();
        client.State(2).Describe(new Holder()).Send();
        client.Confirm(2);
        client.Close();
    }

    static void Orders()
    {
        var random = new Random(1);
        var state = new { map = new Dictionary<long, int>() };
        for (int i = 0; i < 777; i++) state.map[random.Next(-1 << 30, 1 << 30) * 99L] = i;
        Case("order", state, () => Object("map", () => { foreach (var pair in new SortedDictionary<long, int>(state.map)) s.Int(pair.Key.ToString(), pair.Value); }));
    }

    static void Troubles()
    {
        Case("refused", new Refused(), null, 7);
        Case("no object", null);
        Case("throws", new Holder());
        var loop = new Node { Id = 1 };
        loop.Next = loop;
        Case("cycle", new Graph { First = loop }, null, 2);
        var all = new List<Node>();
        for (int i = 0; i < 50; i++) all.Add(new Node { Id = i });
        foreach (Node node in all) node.Friends = new List<Node>(all);
        Case("dense", all[0]);
        Node chain = null, shared = null;
        for (int i = 0; i < 100000; i++) chain = new Node { Next = chain };
        Case("chain", chain);
        for (int i = 0; i < 60; i++) shared = new Node { Next = shared, Friends = new List<Node> { shared } };
        client.Begin(new WsxdMatch { Id = "shared", Details = WsxdDetails.None });
        client.State(1).Describe(shared).Send();
    }
}
