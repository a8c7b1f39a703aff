using System;

namespace Wsxd
{
    // Matches, ticks and rollback.
    //
    // Sending a tick again makes the daemon discard its old version and all later ticks. If that line were simply
    // shed, a later confirm would make the old version final: a false alarm. So the hashes of the earliest such tick
    // are held back as the "rewind", and no tick or confirm is queued before it. Any other shed tick is only a gap.
    public sealed partial class WsxdClient
    {
        const long NoTick = -1;

        readonly WsxdState state;
        readonly Record records = new Record();
        readonly ByteBuffer begin = new ByteBuffer(); // lacks its end
        readonly ByteBuffer input = new ByteBuffer(), trace = new ByteBuffer(), rewind = new ByteBuffer(), scratch = new ByteBuffer();
        readonly ByteBuffer watch = new ByteBuffer(), own = new ByteBuffer();
        History history; // null unless details are pulled
        WsxdDetails details;
        bool open, rollback;
        bool resume; // the daemon heard of the match, or missed a tick of it
        bool warned; // of a tick too large for the queue
        int lastExtra; // the size of the last pushed trace and detail
        ulong shed; // ticks, which the daemon is told of, since it cannot tell them from those that a game leaves out
        long described, queued, confirmed, confirmOut, rewindTick;
        long final; // the last tick that was confirmed on any connection

        bool Recording => open && queue.Writable;

        bool Owed => open && rollback && (rewindTick != NoTick || Math.Min(confirmed, queued) > confirmOut);

        /// <summary>Starts a match, and ends the last one if that is still open.</summary>
        public void Begin(WsxdMatch match)
        {
            End();
            match = match ?? new WsxdMatch();
            string[] components = match.Components ?? Array.Empty<string>();
            WsxdContributor[] contributors = match.Contributors ?? Array.Empty<WsxdContributor>();
            if (components.Length > WsxdState.MaxComponents || contributors.Length > WsxdState.MaxContributors)
            {
                complaint = "a match has at most 6 components and 120 contributors";
                return;
            }
            details = match.Details;
            rollback = match.Rollback;
            resume = match.Resume;
            open = true;
            compareTrace = match.CompareTrace;
            traced = warned = checkpointed = warnedOfTrace = false;
            lastExtra = 0;
            shed = 0;
            confirmed = final = NoTick;
            int keepTicks = match.KeepTicks > 0 ? Math.Min(match.KeepTicks, 1 << 18) : match.TickMs >= 1 ? (int)(5000 / match.TickMs) + 1 : 250;
            history = details == WsxdDetails.Pull ? new History(keepTicks, match.KeepBytes > 0 ? match.KeepBytes : 64 << 20, differ) : null;
            state.Declare(components, contributors, details != WsxdDetails.None);
            probe.Declare(components, contributors, false);
            DescribeMatch(match, components, contributors);
            NextTick();
            AnnounceMatch();
        }

        /// <summary>
        /// Says that the match is over. Without it, the recording notes a crash. Unconfirmed ticks are discarded.
        /// Keep polling for a moment if the game answers WantDetail itself or carries the packets.
        /// </summary>
        public void End()
        {
            if (!open) return;
            if (!Settle(Priority.Urgent)) queue.Link?.Close();
            HandOver();
            open = false;
            SendControl(line.StartLine("end").PutUIntIf("shed", shed).EndLine());
            Flush();
        }

        /// <summary>Starts the description of a tick, which <see cref="WsxdState.Send"/> completes.</summary>
        public WsxdState State(uint tick) => state.Start(tick, Recording);

        /// <summary>Queues a tick whose hashes or JSON the game made itself. Most games use <see cref="State"/> instead.</summary>
        public void Tick(uint tick, WsxdHashes hashes) => SendTick(tick, hashes, OwnRecord(Recording ? hashes.Detail : null), false);

        /// <summary>With rollback: all ticks sent so far, up to this one, are final.</summary>
        public void Confirm(uint tick)
        {
            if (!Recording || !rollback) return;
            confirmed = Math.Max(confirmed, Math.Min(tick, described));
            Settle(Priority.Essential);
        }

        /// <summary>Sets the players' input, as JSON, of the tick that is sent next. A replay hands it back.</summary>
        public void Input(string json) => input.Clear().PutRaw(json);

        /// <summary>Sets the watch, as JSON, of the tick that is sent next; see <see cref="WsxdState.Watch"/>, which takes its place.</summary>
        public void WatchJson(string json) => watch.Clear().PutRaw(json);

        /// <summary>Input for plain bytes: the first count, by default all. A replay hands them back in Data.</summary>
        public void InputBytes(byte[] data, int count = -1) => input.Clear().PutHex(data, 0, Count(data, count));

        /// <summary>Answers a WantDetail event with the state at that tick, or with null if it is gone.</summary>
        public void Detail(uint tick, string json) => Answer(tick, new Evidence { State = OwnRecord(json) });

        ByteBuffer OwnRecord(string json) => Record.PutOwn(own.Clear(), FieldKind.DetailJson, scratch.Clear().PutRaw(json));

        void DescribeMatch(WsxdMatch match, string[] components, WsxdContributor[] contributors)
        {
            begin.StartLine("begin").PutStringIf("match", match.Id).PutUIntIf("hashVersion", match.HashVersion).PutStringIf("content", match.Content);
            for (int i = 0; i < components.Length; i++) begin.Put(i > 0 ? "," : ",\"components\":[").PutString(components[i]);
            if (components.Length > 0) begin.Put(']');
            for (int i = 0; i < contributors.Length; i++)
                begin.Put(i > 0 ? ",{\"name\":" : ",\"contributors\":[{\"name\":").PutString(contributors[i].Name)
                    .PutUIntIf("version", contributors[i].Version).PutUIntIf("every", contributors[i].Every).Put('}');
            if (contributors.Length > 0) begin.Put(']');
            begin.PutTrueIf("rollback", rollback).PutTrueIf("spectator", match.Spectator).PutUIntIf("ownerId", match.OwnerId).PutUIntIf("lobbyId", match.LobbyId);
            if (match.TickMs != 0) records.Floats.Put(begin.PutKey("tickMs"), unchecked((ulong)BitConverter.DoubleToInt64Bits(match.TickMs)), true);
            begin.PutStringIf("detailMode", history != null ? "pull" : null).PutTrueIf("authority", match.Authority);
            if (compareTrace) begin.PutRawIf("compare", match.CompareInput ? "[\"trace\",\"input\"]" : "[\"trace\"]");
            else if (match.CompareInput) begin.PutRawIf("compare", "[\"input\"]");
            if (match.FieldTypes?.Length > 0)
            {
                begin.PutKey("fieldTypes").Put('{');
                foreach (WsxdFieldType field in match.FieldTypes) PutFieldType(field);
                begin.Put('}');
            }
            begin.PutRawIf("modList", match.ModList).PutRawIf("setup", match.Setup);
        }

        void PutFieldType(WsxdFieldType field)
        {
            begin.NextItem().PutString(field.Path).Put(':');
            if (field.Layout?.Length > 0)
            {
                begin.Put('[');
                foreach (WsxdByteRange range in field.Layout)
                    begin.NextItem().Put("{\"offset\":").PutUInt(range.Offset).PutKey("size").PutUInt(range.Size).PutKey("name").PutString(range.Name).Put('}');
                begin.Put(']');
            }
            else if (field.Names?.Length > 0)
            {
                begin.Put('[');
                foreach (string name in field.Names) begin.NextItem().PutString(name);
                begin.Put(']');
            }
            else begin.PutString(field.Type);
        }

        // Starts the match on this connection. The daemon holds no unconfirmed tick of an earlier one.
        void AnnounceMatch()
        {
            ForgetUnconfirmed(); // they may have been simulated again unseen
            described = queued = confirmed = confirmOut = rewindTick = NoTick;
            if (!queue.Writable) return;
            SendControl(line.Clear().Put(begin).PutTrueIf("resume", resume).EndLine());
            resume = true;
        }

        void NextTick()
        {
            input.Clear();
            watch.Clear();
            trace.Clear();
            scopes.Reset();
            traceLost = false;
            entries = 0;
        }

        // Sheds a tick that could not be described.
        internal void DropTick(uint tick)
        {
            if (Recording && WouldReplace(tick)) queue.Link.Close(); // or its old version would become final
            SkipTick();
        }

        // Whether the daemon holds an old version that only this tick's line discards.
        bool WouldReplace(long tick) => rollback && tick <= queued && (rewindTick == NoTick || tick <= rewindTick);

        // Counts a tick that is not sent.
        internal void SkipTick()
        {
            if (!open) return;
            stats.ShedTicks++;
            shed++;
            resume = true;
            NextTick();
        }

        // Takes the detail from a record, to which it adds the watch.
        internal void SendTick(uint tick, WsxdHashes hashes, ByteBuffer record, bool detailLost)
        {
            if (!Recording)
            {
                SkipTick();
                return;
            }
            if (detailLost) stats.ShedDetails++;
            if (breaking && breakTick == tick) BreakHere("the end");
            FinishTrace();
            bool settled = Settle(Priority.Essential), hasDetail = record.Size > 0;
            bool detailIsHash = hashes.Engine == 0 && (hashes.Components?.Length ?? 0) == 0 && hasDetail;
            bool pushing = details == WsxdDetails.Push, hasState = Record.PutOwn(record, FieldKind.WatchJson, watch).Size > 0;
            if (!welcomed && hasState) TakeWelcome(queue.Link.PeekLine()); // the game need not have polled yet
            described = tick;
            var evidence = new Evidence { State = hasDetail ? record : null, Trace = trace, Traced = traced && !traceLost, Plain = detailIsHash };
            PutEssentials(tick, hashes, detailIsHash);
            if (history != null) pushing = history.Keep(tick, evidence);
            if (!hasDetail || detailIsHash || details == WsxdDetails.None)
            {
                // No detail will be asked of the client, so the trace and the watch go now.
                evidence.State = details == WsxdDetails.None ? null : Record.PutOwn(own.Clear(), FieldKind.WatchJson, watch);
                pushing = evidence.Traced || evidence.Size > 0;
            }
            if (settled && pushing && SendWithEvidence(evidence)) queued = tick;
            else SendEssentials(evidence, settled, pushing);
            if (queue.Streams && details == WsxdDetails.Push && hasState) queue.Flush(); // the game may crash before it polls
            NextTick();
            latestTick = tick;
            tracedTick = tick + 1L;
            BreakAtStart();
        }

        // All of a tick that is never shed alone. A replay would run a tick without its input.
        void PutEssentials(uint tick, WsxdHashes hashes, bool detailIsHash)
        {
            line.StartLine("tick", tick).PutUIntIf("shed", shed).PutTrueIf("partial", compareTrace && traceLost);
            if (hashes.Engine != 0 || (hashes.Components?.Length ?? 0) == 0 && !detailIsHash) line.PutKey("engine").PutHash(hashes.Engine);
            if (hashes.Mods != 0) line.PutKey("mods").PutHash(hashes.Mods);
            PutHashList("components", hashes.Components);
            PutHashList("contributors", hashes.Contributors);
            if (input.Size > 0) line.PutKey("input").Put(input);
            if (detailIsHash) line.PutRawIf("detail", hashes.Detail);
        }

        void PutHashList(string key, ulong[] hashes)
        {
            if (hashes == null || hashes.Length == 0) return;
            line.PutKey(key);
            for (int i = 0; i < hashes.Length; i++) line.Put(i > 0 ? ',' : '[').PutHash(hashes[i]);
            line.Put(']');
        }

        // Completes the line and sends it, or leaves it as it was.
        bool SendWithEvidence(Evidence evidence)
        {
            // Spares the game making a line that has no room.
            if (!wait && queue.Backlogged && !queue.Fits(lastExtra, Priority.Optional) && !queue.MayExceed(lastExtra)) return false;
            return SendEvidence(evidence, out lastExtra);
        }

        // Completes the line with the trace and sends it, or else marks it as lacking that.
        bool SendWithTrace(Evidence evidence, bool settled)
        {
            int bare = line.Size;
            if (settled && (wait || queue.Fits(bare, Priority.Optional)))
            {
                records.PutTrace(line, evidence);
                if (FinishOptional()) return true;
            }
            line.Size = bare;
            line.PutTrueIf("partial", true);
            return false;
        }

        // Sends the tick without its detail. A trace that counts toward its hash goes too, if there is room.
        void SendEssentials(Evidence evidence, bool settled, bool withoutEvidence)
        {
            bool needsTrace = compareTrace && evidence.Traced && trace.Size > 0, sent = needsTrace && SendWithTrace(evidence, settled);
            withoutEvidence |= needsTrace && !sent;
            if (!sent) line.EndLine();
            if (sent || settled && queue.Send(line, Priority.Essential))
            {
                queued = described;
                if (withoutEvidence) stats.ShedDetails++;
                return;
            }
            stats.ShedTicks++;
            shed++;
            bool neverFits = !wait && line.Size > queue.Limit(Priority.Essential) && (!queue.Streams || line.Size > Link.MaxLine);
            if (neverFits && !warned) complaint = "a tick is too large for the client's buffer: raise BufferBytes";
            warned |= neverFits;
            if (!WouldReplace(described)) return;
            rewindTick = described;
            rewind.Clear().Put(line);
            // It would hold up all later ticks. A lost connection discards the old version too.
            if (neverFits) queue.Link.Close();
        }

        // Queues the rewind and confirm that wait for room, and returns whether nothing is left.
        bool Settle(Priority priority)
        {
            if (!Owed) return true;
            if (rewindTick != NoTick)
            {
                if (!queue.Send(rewind, priority)) return false;
                stats.ShedTicks--;
                shed--;
                queued = rewindTick;
                rewindTick = NoTick;
            }
            long tick = Math.Min(confirmed, queued);
            if (tick <= confirmOut) return true;
            if (!queue.Send(line.StartLine("confirm", (uint)tick).EndLine(), priority)) return false;
            confirmOut = tick;
            return true;
        }

        void Answer(uint tick, Evidence evidence)
        {
            if (!queue.Writable) return;
            if (evidence.Size > 0)
            {
                int extra;
                line.StartLine("detail", tick);
                if (SendEvidence(evidence, out extra)) return;
                stats.ShedDetails++;
            }
            queue.Send(line.StartLine("detail", tick).Put(",\"detail\":null").EndLine(), Priority.Essential);
        }
    }
}
