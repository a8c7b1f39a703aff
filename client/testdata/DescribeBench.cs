// Times reflection against the hand-written description. Usage: DescribeBench ADDRESS ROUNDS. Prints "name value" lines.
using System;
using System.Collections.Generic;
using System.Diagnostics;
using System.Globalization;
using Wsxd;

static class DescribeBench
{
    struct Entity { public float x, y, vx, vy; public double angle; public int health, target; public uint flags; }
    class Actor { public float x, y, vx, vy; public double angle; public int health, target; public uint flags; }
    class Structs { public Entity[] entities = new Entity[1000]; }
    class Classes { public List<Actor> entities = new List<Actor>(); }

    class Mixed
    {
        public Dictionary<int, Entity> byId = new Dictionary<int, Entity> { { 2, new Entity() }, { 1, new Entity() } };
        public HashSet<string> names = new HashSet<string> { "b", "a" };
        public object any = new Actor();
        public DayOfWeek? day = DayOfWeek.Monday;
        [WsxdLocal] public int[,] grid = new int[2, 2];
        [WsxdWatch] public Queue<Entity> queue = new Queue<Entity>(new Entity[2]);
    }

    static WsxdClient client;
    static uint tick;
    static int rounds;
    static long allocated;

    static void WriteStructs(WsxdState s, Entity[] entities)
    {
        s.Array("entities");
        for (int i = 0; i < entities.Length; i++)
        {
            s.Object();
            s.Float("x", entities[i].x); s.Float("y", entities[i].y); s.Float("vx", entities[i].vx); s.Float("vy", entities[i].vy);
            s.Double("angle", entities[i].angle); s.Int("health", entities[i].health); s.Int("target", entities[i].target); s.UInt("flags", entities[i].flags);
            s.End();
        }
        s.End();
    }

    static void WriteClasses(WsxdState s, List<Actor> entities)
    {
        s.Array("entities");
        foreach (Actor e in entities)
        {
            s.Object();
            s.Float("x", e.x); s.Float("y", e.y); s.Float("vx", e.vx); s.Float("vy", e.vy);
            s.Double("angle", e.angle); s.Int("health", e.health); s.Int("target", e.target); s.UInt("flags", e.flags);
            s.End();
        }
        s.End();
    }

    // Sending costs both ways the same, so it is left out.
    static double Time(Action<WsxdState> describe)
    {
        WsxdState s = client.State(++tick);
        if (!s.Active) throw new InvalidOperationException("there is no daemon");
        long bytes = GC.GetAllocatedBytesForCurrentThread(), start = Stopwatch.GetTimestamp();
        describe(s);
        long elapsed = Stopwatch.GetTimestamp() - start;
        allocated = GC.GetAllocatedBytesForCurrentThread() - bytes;
        return elapsed * 1e9 / Stopwatch.Frequency;
    }

    static void Print(string name, double value) => Console.WriteLine(name + " " + value.ToString("F2", CultureInfo.InvariantCulture));

    static void Compare(string name, object state, Action<WsxdState> byHand)
    {
        Action<WsxdState> reflected = s => s.Describe(state);
        double[] hand = new double[rounds], reflection = new double[rounds];
        for (int i = -2 * rounds; i < rounds; i++) // .NET optimises a method only after it has run for a while
        {
            hand[Math.Max(i, 0)] = Time(byHand);
            reflection[Math.Max(i, 0)] = Time(reflected);
        }
        Array.Sort(hand);
        Array.Sort(reflection);
        Print(name + "-ns", reflection[rounds / 2]);
        Print(name + "/hand", reflection[rounds / 2] / hand[rounds / 2]);
        Print(name + "-B", allocated);
    }

    static void Main(string[] args)
    {
        rounds = int.Parse(args[1]);
        client = new WsxdClient(new WsxdOptions { Game = "bench", Address = args[0], Wait = true });
        var structs = new Structs();
        var classes = new Classes();
        var mixed = new Mixed();
        var random = new Random(1);
        for (int i = 0; i < 1000; i++)
        {
            float a = random.Next() / 7e6f, b = random.Next() / 9e6f;
            int n = random.Next(1000);
            structs.entities[i] = new Entity { x = a, y = b, vx = b, vy = a, angle = a, health = n, target = n, flags = (uint)n };
            classes.entities.Add(new Actor { x = a, y = b, vx = b, vy = a, angle = a, health = n, target = n, flags = (uint)n });
        }
        client.Begin(new WsxdMatch { Id = "details", Components = new[] { "entities" } });
        Print("first-ns", Time(s => s.Describe(structs)));
        Compare("structs", structs, s => WriteStructs(s, structs.entities));
        Compare("classes", classes, s => WriteClasses(s, classes.entities));
        for (int i = 0; i < 3; i++) Time(s => s.Describe(mixed));
        Print("mixed-B", allocated);
        client.Begin(new WsxdMatch { Id = "hashes", Components = new[] { "entities" }, Details = WsxdDetails.None });
        Compare("structs-hash", structs, s => WriteStructs(s, structs.entities));
        Compare("classes-hash", classes, s => WriteClasses(s, classes.entities));
    }
}
