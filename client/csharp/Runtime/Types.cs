using System;
using System.Collections.Generic;

namespace Wsxd
{
    /// <summary>Configures a <see cref="WsxdClient"/>. Only Game is required.</summary>
    public sealed class WsxdOptions
    {
        /// <summary>The game's name.</summary>
        public string Game;
        /// <summary>The game's version.</summary>
        public string Build;
        /// <summary>What may differ between machines, such as the scripting backend. Bundles show the values that differ.</summary>
        public IDictionary<string, string> Env;
        /// <summary>"unix:PATH" or "tcp:127.0.0.1:PORT". By default from WSXD_SOCKET, or else from the daemon's address file.</summary>
        public string Address;
        /// <summary>The token that goes with Address.</summary>
        public string Token;
        /// <summary>Bounds what is queued for a slow daemon; details may fill three quarters, and one large state may come on top. Zero means 8 MiB.</summary>
        public int BufferBytes;
        /// <summary>Wait for a slow daemon instead of shedding, for headless runs. A replay always waits.</summary>
        public bool Wait;
        /// <summary>
        /// With Load, offers snapshots to a replay: returns the whole state after the last tick sent. Poll and Next call
        /// both between ticks, and tell the daemon what they throw. Neither may poll or begin a match.
        /// </summary>
        public Func<byte[]> Save;
        /// <summary>Restores the state after a tick, perhaps in a new process that has only called Begin.</summary>
        public Action<uint, byte[]> Load;
    }

    /// <summary>When the full state of a tick goes to the daemon.</summary>
    public enum WsxdDetails
    {
        /// <summary>With every tick, so that it outlives a crash.</summary>
        Push,
        /// <summary>Recent states stay in the game until asked for. A crash loses them.</summary>
        Pull,
        /// <summary>Never.</summary>
        None,
    }

    /// <summary>Describes a match. Only Id is required.</summary>
    [Serializable]
    public sealed class WsxdMatch
    {
        /// <summary>The same on all machines, and new for each match or reload.</summary>
        public string Id;
        /// <summary>Up to six parts of the state that are hashed apart.</summary>
        public string[] Components;
        /// <summary>Up to 120 further parts, such as mods.</summary>
        public WsxdContributor[] Contributors;
        /// <summary>The length of a tick. Zero means 20.</summary>
        public double TickMs;
        /// <summary>Changes with what is hashed; different versions are not compared. Zero means 1.</summary>
        public uint HashVersion;
        /// <summary>A hash of the game's data files.</summary>
        public string Content;
        /// <summary>The game's mods, as JSON.</summary>
        public string ModList;
        /// <summary>What a replay needs to start the match again, as JSON.</summary>
        public string Setup;
        /// <summary>A tick may be sent again until Confirm covers it.</summary>
        public bool Rollback;
        /// <summary>Is compared, but has no vote on who is wrong.</summary>
        public bool Spectator;
        /// <summary>Goes on with a match that an earlier process began.</summary>
        public bool Resume;
        /// <summary>How states reach the daemon.</summary>
        public WsxdDetails Details;
        /// <summary>How many states are kept for pulling, beside those that the daemon may still ask for. Zero means five seconds of ticks.</summary>
        public int KeepTicks;
        /// <summary>How much memory they may take; if those that may be asked for fill it, later ones are pushed. Zero means 64 MiB.</summary>
        public int KeepBytes;
        /// <summary>The platform's id of the lobby's owner, for games that carry the packets themselves.</summary>
        public ulong OwnerId;
        /// <summary>Likewise, of the lobby.</summary>
        public ulong LobbyId;
        /// <summary>This machine is right by definition, as a dedicated server is.</summary>
        public bool Authority;
        /// <summary>The trace counts toward each tick's hash, so a difference raises the alarm.</summary>
        public bool CompareTrace;
        /// <summary>Likewise, the input.</summary>
        public bool CompareInput;
        /// <summary>How fields are shown and read.</summary>
        public WsxdFieldType[] FieldTypes;
    }

    /// <summary>How a field is shown and read; it changes no hash. Give the Path and one of the other three.</summary>
    [Serializable]
    public struct WsxdFieldType
    {
        /// <summary>Without indexes: "units[].x".</summary>
        public string Path;
        /// <summary>"fixed16" or another N, "bits", "wrapping", "id", "random", "bytes" or "text".</summary>
        public string Type;
        /// <summary>The names of an enum's values, from 0 on.</summary>
        public string[] Names;
        /// <summary>The parts of bytes.</summary>
        public WsxdByteRange[] Layout;
    }

    /// <summary>A named part of a field of bytes.</summary>
    [Serializable]
    public struct WsxdByteRange
    {
        /// <summary>Its first byte.</summary>
        public uint Offset;
        /// <summary>How many bytes it has.</summary>
        public uint Size;
        /// <summary>What a diff calls it.</summary>
        public string Name;
    }

    /// <summary>A part of the state with a hash of its own.</summary>
    [Serializable]
    public struct WsxdContributor
    {
        /// <summary>The top-level member of the state that it covers.</summary>
        public string Name;
        /// <summary>Changes with what is hashed. Zero means 1.</summary>
        public uint Version;
        /// <summary>A costly part is hashed only on multiples of this. Zero means 1.</summary>
        public uint Every;
    }

    /// <summary>Hashes or JSON that the game made itself: at least one of Engine, Components and Detail.</summary>
    public struct WsxdHashes
    {
        /// <summary>When zero, it is folded from Components, or else hashed from Detail.</summary>
        public ulong Engine;
        /// <summary>When zero, it is folded from Contributors.</summary>
        public ulong Mods;
        /// <summary>In the match's order.</summary>
        public ulong[] Components;
        /// <summary>In the match's order; zero for one that is not due.</summary>
        public ulong[] Contributors;
        /// <summary>The state at the end of the tick, as JSON.</summary>
        public string Detail;
    }

    /// <summary>One cause of a failed check.</summary>
    public struct WsxdReason
    {
        /// <summary>The game's own number for it.</summary>
        public int Code;
        /// <summary>The same in words.</summary>
        public string Text;
    }

    /// <summary>Another player in a lobby whose packets the game carries.</summary>
    public struct WsxdMember
    {
        /// <summary>The platform's id.</summary>
        public ulong Id;
        /// <summary>The display name.</summary>
        public string Name;
        /// <summary>The lobby member keys that this player published.</summary>
        public IDictionary<string, string> Keys;
    }

    /// <summary>Counts what did not reach the daemon.</summary>
    public struct WsxdStats
    {
        /// <summary>Dropped whole, for want of room or of a daemon.</summary>
        public long ShedTicks;
        /// <summary>Dropped, with their traces, while the hashes went out.</summary>
        public long ShedDetails;
        /// <summary>Log lines, checks and packets dropped for want of room.</summary>
        public long ShedOther;
        /// <summary>Still queued when a connection ended.</summary>
        public long LostBytes;
        /// <summary>The connections made.</summary>
        public long Connections;
        /// <summary>Waiting for the socket now.</summary>
        public int QueuedBytes;
    }
}
