// Times the C# client. Usage: Bench SOCKET-PATH ROUNDS. Prints "name value" lines: medians over the rounds.
using System;
using System.Diagnostics;
using System.Globalization;
using System.Net;
using System.Net.Sockets;
using Wsxd;

static class Bench
{
    struct Entity { public float X, Y, Vx, Vy; public double Angle; public int Health, Target; public uint Flags; }

    const int Batch = 100;
    static readonly Entity[] entities = new Entity[1000];
    static readonly byte[] sink = new byte[1 << 20];
    static readonly ulong[] components = { 1, 2, 3, 4, 5, 6 };
    static WsxdClient client;
    static Socket daemon, bareDaemon;
    static uint tick = 100000;
    static int rounds;
    static long allocated;

    static void Drain()
    {
        while (bareDaemon.Available > 0) bareDaemon.Receive(sink);
        for (client.Flush(); daemon.Available > 0; client.Flush()) daemon.Receive(sink);
    }

    static readonly Action queueTick = () => client.Tick(tick++, new WsxdHashes { Components = components });

    static void Describe(WsxdClient to)
    {
        WsxdState s = to.State(tick++);
        s.Array("entities");
        for (int i = 0; s.Active && i < entities.Length; i++)
        {
            s.Object();
            s.Float("x", entities[i].X);
            s.Float("y", entities[i].Y);
            s.Float("vx", entities[i].Vx);
            s.Float("vy", entities[i].Vy);
            s.Double("angle", entities[i].Angle);
            s.Int("health", entities[i].Health);
            s.Int("target", entities[i].Target);
            s.UInt("flags", entities[i].Flags);
            s.End();
        }
        s.Send();
    }

    static readonly Action<WsxdState> describeLittle = s => s.Int("x", 1);

    static void TraceTick()
    {
        using (client.Scope("combat"))
        {
            for (int id = 0; id < 100; id++)
            {
                client.Entity(id);
                using (client.Scope("spawn")) client.Trace(id, false, "draw", 0);
            }
            client.CheckpointState("combat", describeLittle);
        }
        queueTick();
    }

    static double TimeBatch(Action step, int batch)
    {
        Drain();
        long bytes = GC.GetAllocatedBytesForCurrentThread(), start = Stopwatch.GetTimestamp();
        for (int i = 0; i < batch; i++) step();
        long elapsed = Stopwatch.GetTimestamp() - start;
        allocated += GC.GetAllocatedBytesForCurrentThread() - bytes;
        return elapsed * 1e9 / Stopwatch.Frequency / batch;
    }

    static void Print(string name, double value) => Console.WriteLine(name + " " + value.ToString("F2", CultureInfo.InvariantCulture));

    // With a baseline, it reports the ratio to that, less the queueing. Returns the bytes allocated after warming up.
    static long Measure(string name, Action step, int batch, Action baseline = null, int warmUp = 3)
    {
        var samples = new double[rounds];
        for (int i = 0; i < warmUp; i++) TimeBatch(step, 1);
        allocated = 0;
        for (int i = 0; i < rounds; i++)
        {
            samples[i] = TimeBatch(step, batch);
            if (baseline != null) samples[i] = (samples[i] - TimeBatch(queueTick, batch)) / TimeBatch(baseline, batch);
        }
        Array.Sort(samples);
        Print(name, samples[rounds / 2]);
        return allocated;
    }

    static long MeasureState(string name, WsxdDetails details)
    {
        client.Begin(new WsxdMatch { Id = name, Components = new[] { "entities" }, Details = details });
        return Measure(name, () => Describe(client), 1, null, details == WsxdDetails.Pull ? 260 : 3);
    }

    static void Main(string[] args)
    {
        rounds = int.Parse(args[1]);
        EndPoint endPoint = DaemonAddress.Parse("unix:" + args[0]);
        var listener = new Socket(AddressFamily.Unix, SocketType.Stream, ProtocolType.Unspecified);
        var bare = new Socket(AddressFamily.Unix, SocketType.Stream, ProtocolType.Unspecified);
        listener.Bind(endPoint);
        listener.Listen(1);
        client = new WsxdClient(new WsxdOptions { Game = "bench", Address = "unix:" + args[0] });
        daemon = listener.Accept();
        bare.Connect(endPoint);
        bareDaemon = listener.Accept();
        var absent = new WsxdClient(new WsxdOptions { Game = "bench" });
        var random = new Random(1);
        for (int i = 0; i < entities.Length; i++)
        {
            float a = random.Next() / 7e6f, b = random.Next() / 9e6f;
            int n = random.Next(1000);
            entities[i] = new Entity { X = a, Y = b, Vx = b, Vy = a, Angle = random.Next() / 1e9, Health = n, Target = n, Flags = (uint)n };
        }
        client.Begin(new WsxdMatch { Id = "hashes" });
        absent.Begin(new WsxdMatch { Id = "absent" });
        Drain();
        queueTick();
        client.Flush();
        int lineSize = daemon.Receive(sink);

        long total = Measure("queue-ns", queueTick, Batch);
        long flushing = Measure("flush/write", () => { queueTick(); client.Flush(); }, Batch, () => bare.Send(sink, lineSize, SocketFlags.None));
        Print("flush-B", (double)flushing / rounds / Batch);
        Measure("absent-ns", () => { Describe(absent); absent.Poll(); }, Batch);
        total += Measure("scope-ns", () => { using (client.Scope("combat")) client.Entity(7); }, 100 * Batch);
        total += Measure("traced-ns", TraceTick, 1);
        total += MeasureState("hash-ns", WsxdDetails.None) + MeasureState("pull-ns", WsxdDetails.Pull);
        MeasureState("json-ns", WsxdDetails.Push);
        daemon.Send(System.Text.Encoding.ASCII.GetBytes("{\"type\":\"welcome\",\"features\":[\"stream\"]}\n"));
        // A streamed tick is flushed, which allocates on Mono.
        long streaming = Measure("push-ns", () => { entities[tick % 1000].X++; Describe(client); }, 1);
        total += Math.Max(streaming - flushing / Batch, 0);
        Print("allocations", total);
        Print("shed", client.Stats.ShedTicks + client.Stats.ShedDetails);
    }
}
