using System;
using System.Runtime.CompilerServices;

namespace Wsxd
{
    // Traces, with their scopes and checkpoints.
    public sealed partial class WsxdClient
    {
        // Each entry repeats its scopes and entity, so their bytes have a bound too.
        const int MaxTrace = 1 << 20, MaxContext = 4 << 20;

        readonly Scopes scopes = new Scopes();
        readonly WsxdState probe; // for checkpoints, since the tick's own description may be under way
        bool traced; // the game traces, so an empty trace says something
        bool traceLost, compareTrace, checkpointed, warnedOfTrace;

        bool TraceFull => trace.Size > MaxTrace || scopes.AllBytes > MaxContext;

        /// <summary>
        /// Notes a value, such as a random draw, with the file and line of the call. A bundle names the first entry of
        /// a tick that differs between players. A local entry is not compared. With line 0, the site is file as given.
        /// </summary>
        public void Trace(long value, bool local = false, [CallerFilePath] string file = "", [CallerLineNumber] int line = 0)
        {
            if (!Recording) return;
            file = file ?? "";
            // The folder differs between builds, and may name a user.
            if (line > 0) scratch.Clear().Put(file, Math.Max(file.LastIndexOf('/'), file.LastIndexOf('\\')) + 1).Put(':').PutInt(line);
            else scratch.Clear().Put(file);
            AddEntry(local ? FieldKind.LocalTrace : FieldKind.Trace, scratch, unchecked((ulong)value));
        }

        /// <summary>
        /// Opens a scope, such as a system or a caller, which trace entries name until it is disposed:
        /// <c>using (wsxd.Scope("combat")) { ... }</c>. Sending a tick closes all scopes, and leaves those that were
        /// still open out of its trace. Beyond 32 levels the rest show as "...".
        /// </summary>
        public WsxdScope Scope(string name) => scopes.Enter(name);

        /// <summary>Sets the entity being updated. Trace entries name it until the next one is set, or the scope or the tick ends.</summary>
        public void Entity(long id) => scopes.SetEntity(FieldKind.EntityNumber, id, null);

        /// <summary>Entity for an id that is text. Null or "" means no entity.</summary>
        public void EntityName(string id) => scopes.SetEntity(FieldKind.EntityName, 0, id);

        /// <summary>Notes a hash of the state after a system has run. A bundle names the first system after which it differs.</summary>
        public void Checkpoint(string system, ulong hash)
        {
            if (!Recording) return;
            checkpointed = true;
            AddEntry(FieldKind.Checkpoint, scratch.Clear().Put(system), hash);
        }

        /// <summary>
        /// Checkpoint with the hash of what describe writes, without "local", the watch, and contributors that are not
        /// due at every tick. Without a daemon, describe is not called. Keep the delegate in a field, and nothing is allocated.
        /// </summary>
        public void CheckpointState(string system, Action<WsxdState> describe)
        {
            if (!Recording || describe == null || probe.Active) return;
            ulong hash = probe.HashOf(describe);
            if (probe.Cut) traceLost = true; // a missing checkpoint would look like a difference
            else Checkpoint(system, hash);
        }

        void AddEntry(FieldKind kind, ByteBuffer site, ulong value)
        {
            traced = true;
            if (kind != FieldKind.LocalTrace)
            {
                if (breaking && tracedTick == breakTick && entries == breakEntry) BreakHere("trace entry " + entries);
                entries++;
            }
            traceLost |= TraceFull; // a cut trace would look like a difference
            if (traceLost) return;
            scopes.BeforeEntry(trace);
            Record.PutField(trace, kind, site, value);
        }

        void FinishTrace()
        {
            scopes.HideOpen(trace);
            if (!traceLost || !TraceFull || !(checkpointed || compareTrace)) return;
            stats.ShedDetails++;
            if (!warnedOfTrace) Log(complaint = "a tick's trace was too large, and was dropped with its checkpoints: trace less");
            warnedOfTrace = true;
        }
    }
}
