// As much of Unity as WsxdBehaviour uses, and a program that calls it, and the guide's example, as an editor would.
using System;
using System.Reflection;
using Wsxd;

namespace UnityEngine
{
    public class MonoBehaviour { }
    public sealed class DisallowMultipleComponent : Attribute { }
    public sealed class DefaultExecutionOrder : Attribute { public DefaultExecutionOrder(int order) { } }
    public static class Application { public static string productName = "stub", version = "1.2", unityVersion = "2021.3"; }
    public static class Debug { public static void LogWarning(object message, MonoBehaviour context) => Console.WriteLine(message); }
}

namespace UnityEditor
{
    public static class AssemblyReloadEvents
    {
        public delegate void AssemblyReloadCallback();
        public static event AssemblyReloadCallback beforeAssemblyReload;
        public static void Raise() => beforeAssemblyReload?.Invoke();
    }
}

static class Editor
{
    const BindingFlags All = BindingFlags.Instance | BindingFlags.Public | BindingFlags.NonPublic;

    static void Send(object to, string message) => to.GetType().GetMethod(message, All).Invoke(to, null);

    // What outlives a reload: serializable fields, with no null among them.
    static object Carry(Type type, object value)
    {
        if (type == typeof(string)) return value ?? "";
        if (type.IsPrimitive || type.IsEnum) return value;
        if (type.IsArray)
        {
            Array items = (Array)value, copies = Array.CreateInstance(type.GetElementType(), items?.Length ?? 0);
            for (int i = 0; i < copies.Length; i++) copies.SetValue(Carry(type.GetElementType(), items.GetValue(i)), i);
            return copies;
        }
        object copy = Activator.CreateInstance(type);
        foreach (FieldInfo field in type.GetFields(All))
        {
            Type held = field.FieldType.GetElementType() ?? field.FieldType;
            if (!field.IsNotSerialized && held.IsSerializable && !held.IsGenericType) field.SetValue(copy, Carry(field.FieldType, field.GetValue(value ?? copy)));
        }
        return copy;
    }

    static void Frame(WsxdBehaviour wsxd, uint tick)
    {
        wsxd.Client.State(tick).Describe(new { units = 1, mod = 2 }).Send();
        Send(wsxd, "LateUpdate");
    }

    static void Main()
    {
        var wsxd = new WsxdBehaviour();
        wsxd.Begin(new WsxdMatch { Id = "m", Components = new[] { "units" }, Contributors = new[] { new WsxdContributor { Name = "mod" } } });
        Send(wsxd, "OnEnable"); // after another script's Awake
        Frame(wsxd, 1);

        UnityEditor.AssemblyReloadEvents.Raise();
        Send(wsxd, "OnDisable");
        wsxd = (WsxdBehaviour)Carry(typeof(WsxdBehaviour), wsxd);
        Send(wsxd, "OnEnable");
        wsxd.Received += e => Console.WriteLine(e.Kind);
        wsxd.Client.State(2).Describe(null);
        Frame(wsxd, 2);

        Send(wsxd, "OnDisable");
        Frame(wsxd, 3);
        Send(wsxd, "OnEnable");
        var guide = new Simulation { wsxd = wsxd };
        Send(guide, "Start");
        Send(guide, "FixedUpdate");
        Send(wsxd, "OnDisable");
    }
}
