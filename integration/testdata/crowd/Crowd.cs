// The twin of crowd.c.
using System;
using System.IO;
using Wsxd;

static class Crowd
{
    const int Frames = 32;
    static readonly string[] intNames = { "id", "team", "health", "mana", "target", "order", "cooldown", "ammo", "flags" };
    static readonly string[] floatNames = { "x", "y", "z", "vx", "vy", "vz", "angle", "speed" };

    static int Main(string[] args)
    {
        byte[] file = File.ReadAllBytes(args[0]);
        int count = int.Parse(args[1]), ticks = int.Parse(args[2]);
        var ints = new int[file.Length / 4];
        var floats = new float[file.Length / 4];
        Buffer.BlockCopy(file, 0, ints, 0, file.Length);
        Buffer.BlockCopy(file, 0, floats, 0, file.Length);
        var client = new WsxdClient(new WsxdOptions { Game = "crowd" });
        if (client.Next() == null) return 2;
        client.Begin(new WsxdMatch { Id = "m", Components = new[] { "entities" }, Details = (WsxdDetails)int.Parse(args[3]) });
        for (int tick = 0; tick < ticks; tick++)
        {
            WsxdState s = client.State((uint)tick);
            s.Array("entities");
            for (int i = 0, at = Math.Abs(tick % (2 * Frames - 2) - Frames + 1) * count * 17; i < count; i++)
            {
                s.Object();
                foreach (string name in intNames) s.Int(name, ints[at++]);
                foreach (string name in floatNames) s.Float(name, floats[at++]);
                s.End();
            }
            s.Send();
            for (client.Poll(); client.Stats.QueuedBytes > 0;) client.Next(1);
        }
        return client.Stats.ShedDetails == 0 && client.Close() ? 0 : 1;
    }
}
