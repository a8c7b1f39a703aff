using System.Runtime.CompilerServices;

namespace Wsxd
{
    // Describing by reflection.
    public sealed partial class WsxdState
    {
        // Stands for a name that has no string; no name of the game's is this object.
        static readonly string givenName = new string('#', 1);

        internal Walker Walker;

        /// <summary>Describe left something out, so the hashes mean nothing.</summary>
        internal bool Cut;

        internal int Depth => depth;

        internal bool KeepsDetail => recording;

        /// <summary>
        /// Closes what is open, and writes the fields and auto-properties of an object as top-level members, private
        /// and inherited ones too. Call it once for a tick. It hashes as the same calls made by hand do. WsxdName,
        /// WsxdSkip, WsxdLocal and WsxdWatch change a field. What cannot be described, and a cycle, raise an Error event once,
        /// and the tick is shed.
        /// </summary>
        public WsxdState Describe(object state)
        {
            if (!Active) return this;
            EndAll();
            Walker.Describe(state);
            return this;
        }

        internal void EndAll()
        {
            while (Active && depth > 0) End();
        }

        /// <summary>False for a contributor that is not due.</summary>
        [MethodImpl(MethodImplOptions.AggressiveInlining)]
        internal bool Wants(string member) => depth > 0 || ContributorIndex(member) < 0 || Due(member);

        /// <summary>Returns a name for the very next field, without making a string.</summary>
        internal string NameOf(ByteBuffer utf8)
        {
            Name name = names[Slot(givenName)] ?? (names[Slot(givenName)] = new Name());
            name.Utf8.Clear().Put(utf8);
            name.Learn(givenName);
            return givenName;
        }
    }
}
