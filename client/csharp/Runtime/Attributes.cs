using System;

namespace Wsxd
{
    /// <summary>Gives a field or auto-property another name in <see cref="WsxdState.Describe"/>.</summary>
    [AttributeUsage(AttributeTargets.Field | AttributeTargets.Property)]
    public sealed class WsxdNameAttribute : Attribute
    {
        internal readonly string Name;

        /// <summary>Takes the name.</summary>
        public WsxdNameAttribute(string name) { Name = name; }
    }

    /// <summary>Leaves a field or auto-property out of the state; on a type, all fields of that type.</summary>
    [AttributeUsage(AttributeTargets.Field | AttributeTargets.Property | AttributeTargets.Class | AttributeTargets.Struct)]
    public sealed class WsxdSkipAttribute : Attribute { }

    /// <summary>Shows a field or auto-property under "local", and never hashes it.</summary>
    [AttributeUsage(AttributeTargets.Field | AttributeTargets.Property)]
    public sealed class WsxdLocalAttribute : Attribute { }

    /// <summary>Puts a field or auto-property in the watch; see <see cref="WsxdState.Watch"/>.</summary>
    [AttributeUsage(AttributeTargets.Field | AttributeTargets.Property)]
    public sealed class WsxdWatchAttribute : Attribute { }
}
