using System;
using System.Diagnostics;
using System.Globalization;

namespace Wsxd
{
    // What a replay asks of the client itself: snapshots, and a stop in the debugger.
    public sealed partial class WsxdClient
    {
        const int MaxSnapshot = (Link.MaxLine - 64) / 4 * 3; // what fits a line as base64
        const int MaxReason = 4096, StartOfTick = -1;

        readonly Func<byte[]> save;
        readonly Action<uint, byte[]> load;
        bool replayBegun, breaking;
        long latestTick; // that was sent or loaded
        long givenTick; // of the last input that the game got
        long tracedTick, entries; // the trace that is being made, and its entries but for local ones
        long breakTick, breakEntry;
        WsxdEvent held; // a save or a load that waits for the ticks before it

        bool OffersSnapshots => save != null && load != null;

        // Whether the game has inputs that it has yet to run.
        bool OwesTicks => givenTick > latestTick;

        void ResetReplay()
        {
            replayBegun = Replaying;
            breaking = false;
            latestTick = givenTick = tracedTick = NoTick;
            held = null;
        }

        // Follows the replay, and returns whether the event is for the game.
        bool SteerReplay(WsxdEvent message)
        {
            if (message.Kind == WsxdEventKind.Replay)
            {
                replayBegun = true;
                latestTick = givenTick = NoTick;
                tracedTick = message.Tick;
            }
            if (!replayBegun) return message.Kind > 0;
            if (message.Kind == WsxdEventKind.Input)
            {
                if (!OwesTicks) tracedTick = message.Tick;
                givenTick = message.Tick;
                BreakAtStart();
            }
            if (message.Kind == WsxdEvent.Break)
            {
                breaking = true;
                breakTick = message.Tick;
                if (!long.TryParse(new JsonObject(message.Line).Raw("entry"), NumberStyles.None, CultureInfo.InvariantCulture, out breakEntry)) breakEntry = StartOfTick;
            }
            if (message.Kind == WsxdEvent.Save || message.Kind == WsxdEvent.Load) held = message;
            return message.Kind > 0;
        }

        // Returns whether later events may follow. A game that waits has no tick left to run.
        bool RunHeld(bool waiting)
        {
            WsxdEvent message = held;
            if (message == null || OwesTicks && !waiting) return message == null;
            held = null;
            bool saving = message.Kind == WsxdEvent.Save;
            string failure;
            try
            {
                if (!OffersSnapshots) failure = "the game offers no snapshots: set Save and Load in its options";
                else if (!open) failure = "the game has no match to save or load";
                else failure = saving ? Save() : Load(message.Tick, message.Data);
            }
            catch (Exception e)
            {
                failure = "the game could not " + (saving ? "save: " : "load: ") + e.Message;
            }
            if (failure == null || !Connected) return Connected;
            line.StartLine("snapshot", (uint)Math.Max(latestTick, 0)).PutStringIf("error", failure.Substring(0, Math.Min(failure.Length, MaxReason)));
            queue.SendWaiting(line.EndLine());
            return true;
        }

        // This and Load return why they failed, or null.
        string Save()
        {
            if (latestTick == NoTick) return "the game has run no tick to save";
            byte[] data = save();
            if (data == null) return "the game could not save";
            if (data.Length > MaxSnapshot) return "the game's snapshot does not fit a line of 24 MiB as base64: compress it";
            queue.SendWaiting(line.StartLine("snapshot", (uint)latestTick).PutKey("data").PutBase64(new ByteBuffer { Data = data, Size = data.Length }).EndLine());
            return null;
        }

        // The stream needs no care, since its base is the last state sent, nor do the kept states, which each tick cuts
        // back to before itself.
        string Load(uint tick, byte[] data)
        {
            Serve(History.MaxSearch); // while the states that were asked for are still there
            if (data == null) return "the snapshot to load is not base64";
            load(tick, data);
            described = latestTick = givenTick = tick;
            tracedTick = tick + 1L;
            queued = Math.Min(queued, tick);
            confirmed = Math.Min(confirmed, tick);
            confirmOut = Math.Min(confirmOut, tick);
            final = Math.Min(final, tick);
            if (history != null && history.KeepFrom != History.NoKeep && history.KeepFrom > tracedTick) history.MoveKeep((uint)tracedTick);
            NextTick(); // what setting up and loading traced is part of no tick
            return null;
        }

        // Stops once the game has the tick's input and has sent the ticks before it.
        void BreakAtStart()
        {
            if (breaking && breakEntry == StartOfTick && tracedTick == breakTick && OwesTicks) BreakHere("the start");
        }

        void BreakHere(string place)
        {
            breaking = false;
            queue.Flush();
            bool attached = Debugger.IsAttached;
            Console.Error.WriteLine("wsxd: " + (attached ? "stopping" : "no debugger is attached to stop") + " at " + place + " of tick " + breakTick);
            if (attached) Debugger.Break(); // the game's own call is a few frames up
        }
    }
}
