using System;

namespace Wsxd
{
    // The state stream; see docs/state-stream.md.
    public sealed partial class WsxdClient
    {
        // Up to this size the game's own JSON goes as it is, so that the daemon reports a fault in it at once.
        const int MaxPlain = 16 << 10;
        // A search copies the state once for each tick that it goes back. After this many bytes it rests until the
        // next Poll, so that the game's frame goes on.
        const int SearchBytes = 32 << 20, MaxWanted = 64;

        readonly Differ differ = new Differ();
        readonly ByteBuffer streamBase = new ByteBuffer(); // the record of the last state that was queued
        bool welcomed; // the daemon's first line was seen

        void TakeWelcome(string text)
        {
            if (text == null) return;
            welcomed = true;
            queue.Streams = Array.IndexOf(new JsonObject(text).Texts("features"), "stream") >= 0;
        }

        // Handles the lines that are for the client alone, and returns whether the event is for the game.
        bool Deliver(WsxdEvent message)
        {
            if (message.Kind == WsxdEventKind.Connected) TakeWelcome(message.Line);
            if (message.Kind == WsxdEvent.WantWhole) streamBase.Clear();
            if (message.Kind == WsxdEvent.Keep) history?.MoveKeep(message.Tick);
            if (message.Kind != WsxdEventKind.WantDetail || history == null || !history.InUse) return SteerReplay(message);
            if (history.Wanted.Count < MaxWanted) history.Wanted.Enqueue(message.Tick);
            else Answer(message.Tick, default(Evidence));
            Serve(SearchBytes);
            return false;
        }

        bool Searching => history != null && history.Wanted.Count > 0;

        void Serve(long budget)
        {
            Evidence evidence;
            while (Searching && history.Search(history.Wanted.Peek(), ref budget, out evidence)) Answer(history.Wanted.Dequeue(), evidence);
        }

        bool FinishOptional() => line.EndLine().Size <= Link.MaxLine && queue.Send(line, Priority.Optional);

        // Completes the line and sends it, or leaves it as it was; extra is how much that added.
        // The detail comes after the trace, where a game's broken JSON harms less.
        bool SendEvidence(Evidence evidence, out int extra)
        {
            extra = evidence.Size;
            if (evidence.Size > Record.MaxSize) return false;
            int bare = line.Size;
            bool streamed = queue.Streams && !evidence.Plain && evidence.Size > 0 &&
                ((FieldKind)evidence.State.Data[0] <= FieldKind.Watch || evidence.Size > MaxPlain);
            records.PutTrace(line, evidence);
            if (streamed) line.PutKey("state").PutBase64(differ.Make(streamBase, evidence.State));
            bool sent = (streamed || evidence.Size == 0 || records.PutMembers(line, evidence.State)) && FinishOptional();
            extra = sent && streamed ? 0 : line.Size - bare; // the next patch may be far smaller
            if (!sent) line.Size = bare;
            else if (streamed) streamBase.Clear().Put(evidence.State);
            return sent;
        }

        void ForgetUnconfirmed()
        {
            final = Math.Max(final, confirmed);
            if (rollback) history?.ForgetFrom(final + 1);
        }

        // Sends the kept states that the daemon may still ask for, since the game may exit before it does.
        void HandOver()
        {
            if (history == null || !queue.Writable || !queue.Streams) return;
            ForgetUnconfirmed();
            long first = history.KeepFrom == History.NoKeep ? 0 : history.KeepFrom;
            Evidence entry = history.Newest;
            if (entry.Size == 0 || history.NewestTick < first) return;
            // The history's patches will do as they are, once the newest state is the daemon's base.
            entry.State = differ.Make(streamBase, entry.State);
            streamBase.Clear();
            int end = history.End;
            for (uint tick = history.NewestTick; tick >= first; tick = history.StepBack(ref end, out entry))
            {
                records.PutTrace(line.StartLine("detail", tick), entry).PutKey("state").PutBase64(entry.State);
                if (!FinishOptional() || end == 0) return;
            }
        }
    }
}
