using System;
using System.Collections.Generic;
using System.Net.Sockets;
using System.Threading;
using System.Threading.Tasks;

namespace Wsxd
{
    /// <summary>
    /// A game's connection to the wsxd daemon. No call throws or waits for the daemon, and without a daemon every
    /// call does nothing. It reconnects once a second and resumes the match. Use it from one thread at a time.
    /// </summary>
    [WsxdSkip]
    public sealed partial class WsxdClient : IDisposable
    {
        const int DialMs = 250, CloseMs = 2000;

        readonly string address, token;
        readonly bool wait;
        readonly SendQueue queue;
        readonly ByteBuffer line = new ByteBuffer();
        // Sent on each new connection; hello lacks its end.
        readonly ByteBuffer hello = new ByteBuffer(), join = new ByteBuffer(), members = new ByteBuffer();
        Task<Link> dialing;
        long nextDial;
        bool closed;
        string complaint; // a misuse that the next Poll reports
        WsxdStats stats;

        /// <summary>Connects if there is a daemon, within a quarter of a second, or five seconds with Wait.</summary>
        public WsxdClient(WsxdOptions options)
        {
            options = options ?? new WsxdOptions();
            address = options.Address;
            token = options.Token;
            save = options.Save;
            load = options.Load;
            Replaying = DaemonAddress.Variable("WSXD_REPLAY") == "1";
            wait = options.Wait || Replaying;
            queue = new SendQueue(options.BufferBytes == 0 ? 8 << 20 : Math.Min(Math.Max(options.BufferBytes, 16 << 10), 1 << 30), wait);
            state = new WsxdState(this);
            probe = new WsxdState(null);
            state.Walker = new Walker(state, this);
            probe.Walker = new Walker(probe, this);
            hello.StartLine("hello").PutUIntIf("protocol", 1).PutStringIf("game", options.Game).PutStringIf("build", options.Build)
                .PutRawIf("can", OffersSnapshots ? "[\"break\",\"snapshots\"]" : "[\"break\"]").PutPairs("env", options.Env);
            Attach(Link.Dial(address, token, SocketBuffer, wait ? 5000 : DialMs, out complaint));
        }

        /// <summary>Whether there is a daemon, as of the last Poll.</summary>
        public bool Connected => queue.Link != null;

        /// <summary>Whether "wsxd replay" launched the game, which should then take its setup and inputs from events.</summary>
        public bool Replaying { get; }

        /// <summary>The counts so far.</summary>
        public WsxdStats Stats
        {
            get
            {
                stats.QueuedBytes = queue.Size;
                stats.LostBytes = queue.LostBytes;
                return stats;
            }
        }

        /// <summary>Hands the socket as much as it takes at once. Poll does this too.</summary>
        public void Flush()
        {
            queue.Flush();
            if (Owed && Settle(Priority.Essential)) queue.Flush();
        }

        /// <summary>Flushes, and returns the next event or null. Call it every frame until it returns null.</summary>
        public WsxdEvent Poll() => Poll(false);

        WsxdEvent Poll(bool waiting)
        {
            if (complaint != null)
            {
                var error = new WsxdEvent(WsxdEventKind.Error, complaint);
                complaint = null;
                return error;
            }
            if (!Connected) Redial();
            Serve(SearchBytes);
            while (Connected)
            {
                Flush();
                if (!RunHeld(waiting)) break;
                string text = queue.Link.ReadLine();
                if (text == null) return queue.Link.Ended ? Detach() : null;
                WsxdEvent message = WsxdEvent.Parse(text);
                if (message != null && Deliver(message)) return message;
            }
            return null;
        }

        /// <summary>Poll that waits for an event. A negative timeout waits for as long as there is a daemon.</summary>
        public WsxdEvent Next(int timeoutMs = -1)
        {
            long deadline = timeoutMs < 0 ? Link.ForEver : Link.NowMs + timeoutMs;
            for (;;)
            {
                WsxdEvent message = Poll(timeoutMs != 0);
                long left = deadline - Link.NowMs;
                if (message != null || left <= 0 || timeoutMs < 0 && !Connected) return message;
                if (Connected) queue.Link.WaitFor(SelectMode.SelectRead, queue.Size > 0 || Searching ? Link.NowMs + 2 : deadline);
                else Thread.Sleep((int)Math.Min(left, 100));
            }
        }

        /// <summary>
        /// Hands over what is queued, for at most two seconds or, with Wait, for as long as that takes. Returns false
        /// if there was a daemon and ticks or queued lines did not reach it. It does not call End.
        /// </summary>
        public bool Close()
        {
            closed = true;
            dialing?.ContinueWith(late => late.Result?.Close());
            dialing = null;
            if (Connected)
            {
                long deadline = wait ? Link.ForEver : Link.NowMs + CloseMs;
                Serve(History.MaxSearch);
                if (Settle(Priority.Urgent) && open) HandOver();
                // No end will tell of the last ones, and a daemon of any version takes a log line.
                if (open && shed > 0) queue.Send(line.StartLine("log").PutStringIf("text", "the wsxd client shed ticks").PutUIntIf("shed", shed).EndLine(), Priority.Urgent);
                queue.Drain(deadline);
                if (queue.Size == 0) queue.Link.AwaitEnd(deadline);
                queue.Detach();
            }
            return stats.Connections == 0 || stats.ShedTicks + queue.LostBytes == 0;
        }

        /// <summary>Calls <see cref="Close"/>.</summary>
        public void Dispose() => Close();

        /// <summary>Adds a line to the game's log in bundles.</summary>
        public void Log(string text)
        {
            if (queue.Writable) SendOther(line.StartLine("log").PutKey("text").PutString(text), Priority.Optional);
        }

        /// <summary>Reports the result of the game's own sync check.</summary>
        public void Check(uint tick, bool ok, WsxdReason[] reasons = null)
        {
            if (!Recording) return;
            line.StartLine("check", tick).PutKey("ok").Put(ok ? "true" : "false");
            if (reasons != null && reasons.Length > 0)
            {
                line.PutKey("reasons").Put('[');
                foreach (WsxdReason reason in reasons) line.NextItem().Put("{\"code\":").PutInt(reason.Code).PutKey("text").PutString(reason.Text).Put('}');
                line.Put(']');
            }
            SendOther(line, Priority.Essential);
        }

        /// <summary>Makes the daemon enter a lobby.</summary>
        public void Join(string lobby, string secret = null, string server = null) =>
            SendControl(join.StartLine("join").PutStringIf("lobby", lobby).PutStringIf("secret", secret).PutStringIf("server", server).EndLine());

        /// <summary>Makes the daemon leave its lobby.</summary>
        public void Leave() => SendControl(join.StartLine("leave").EndLine());

        /// <summary>Tells the daemon who is in the lobby, under "--transport game". Call it whenever that changes.</summary>
        public void Members(ulong self, IEnumerable<WsxdMember> others)
        {
            members.StartLine("members").PutKey("self").PutUInt(self).PutKey("members").Put('[');
            foreach (WsxdMember member in others ?? Array.Empty<WsxdMember>())
                members.NextItem().Put("{\"id\":").PutUInt(member.Id).PutKey("name").PutString(member.Name).PutPairs("keys", member.Keys).Put('}');
            SendControl(members.Put(']').EndLine());
        }

        /// <summary>Passes on a packet that the game received for wsxd: the first count bytes, by default all.</summary>
        public void Packet(ulong from, byte[] data, int count = -1)
        {
            if (queue.Writable)
                SendOther(line.StartLine("packet").PutKey("peer").PutUInt(from).PutKey("data").PutHex(data, 0, Count(data, count)), Priority.Essential);
        }

        internal bool CanComplain => complaint == null;

        internal void Complain(string text) => Log(complaint = text);

        internal static int Count(byte[] data, int count) => data == null ? 0 : count < 0 ? data.Length : Math.Min(count, data.Length);

        // A waiting game keeps the default, so as not to outrun the states kept for pulling.
        int SocketBuffer => wait ? 0 : queue.Capacity / 2;

        void SendOther(ByteBuffer message, Priority priority)
        {
            if (!queue.Send(message.EndLine(), priority)) stats.ShedOther++;
        }

        // For lines that cannot be skipped: ticks after a lost begin would count for the wrong match.
        // Without room it drops the connection, and the next one starts from the present.
        void SendControl(ByteBuffer message)
        {
            if (message.Size == 0 || !queue.Writable || queue.Send(message, Priority.Urgent)) return;
            if (message.Size > queue.Capacity) complaint = "the match's setup is larger than the client's buffer: raise BufferBytes";
            queue.Link.Close();
        }

        // Starts using a new connection, or after a failed attempt (null) plans the next.
        void Attach(Link link)
        {
            nextDial = Link.NowMs + 1000;
            if (link == null) return;
            queue.Attach(link);
            stats.Connections++;
            welcomed = false;
            ResetReplay();
            streamBase.Clear();
            SendControl(line.Clear().Put(hello).PutStringIf("token", link.Token).EndLine());
            SendControl(join);
            SendControl(members);
            if (open)
            {
                AnnounceMatch();
                traceLost = true; // its start was not recorded
            }
            Flush();
        }

        WsxdEvent Detach()
        {
            queue.Detach();
            nextDial = Link.NowMs + 1000;
            return new WsxdEvent(WsxdEventKind.Disconnected, "");
        }

        // Off the game's thread, because a refused connection is an exception in .NET, and slow.
        void Redial()
        {
            if (dialing == null && !closed && Link.NowMs >= nextDial) dialing = Task.Run((Func<Link>)DialAgain);
            if (dialing == null || !dialing.IsCompleted) return;
            Link link = dialing.Result;
            dialing = null;
            Attach(link);
        }

        Link DialAgain()
        {
            string reportedAtStart;
            return Link.Dial(address, token, SocketBuffer, DialMs, out reportedAtStart);
        }
    }
}
