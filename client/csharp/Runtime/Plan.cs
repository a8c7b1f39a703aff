using System;
using System.Collections.Concurrent;
using System.Collections.Generic;
using System.Reflection;
using System.Runtime.CompilerServices;

namespace Wsxd
{
    /// <summary>
    /// One walk over the game's state. Local and watched fields lie anywhere in it but are written at the top level,
    /// so each kind takes its own.
    /// </summary>
    internal enum Pass
    {
        Hashed, // all but the marked fields
        Local, Watch, // only what leads to such a field
        Whole, // everything within a marked field
    }

    internal enum Shape
    {
        Int, UInt, Bool, Float, Double, String, // what may be a key
        Time, Printed, Bytes, Nullable, Object, Sequence, Set, Map,
        Any, // only the value tells
        Refused,
    }

    internal sealed class Member
    {
        public FieldInfo Field;
        public string Name, Where, Problem;
        public Pass Pass; // in which its value is written
        public Plan Plan;

        public Member In(Pass pass)
        {
            var copy = (Member)MemberwiseClone();
            copy.Pass = pass;
            return copy;
        }
    }

    /// <summary>Says how values of one type are described. It makes no code and no generic type, so it suits IL2CPP.</summary>
    internal sealed class Plan
    {
        const BindingFlags Declared = BindingFlags.Instance | BindingFlags.Public | BindingFlags.NonPublic | BindingFlags.DeclaredOnly;
        const int AnyMarks = 1 << (int)Pass.Local | 1 << (int)Pass.Watch;
        static readonly ConcurrentDictionary<Type, Plan> plans = new ConcurrentDictionary<Type, Plan>();

        public readonly Type Type;
        public readonly Shape Shape;
        public readonly string Name, Problem;
        /// <summary>By pass, the code that writes what is within a value; see <see cref="Walker"/>.</summary>
        public readonly Action<Walker, object>[] Writers = new Action<Walker, object>[4];

        // Found at first use, since a type may refer to itself. Threads that race find the same.
        readonly Type itemType;
        readonly Member[][] members = new Member[4][];
        Plan item;
        int marks = -1;

        public static Plan Of(Type type) => plans.GetOrAdd(type, unknown => new Plan(unknown));

        Plan(Type type)
        {
            Type = type;
            Name = type.Name;
            Shape = ShapeOf(type, out itemType);
            if (Shape == Shape.Refused) Problem = type + " cannot be described: mark it [WsxdSkip], and write what counts of it by hand";
            if (Shape != Shape.Set && Shape != Shape.Map || Ordered(Shape == Shape.Map ? itemType.GetGenericArguments()[0] : itemType)) return;
            Shape = Shape.Refused;
            Problem = "the keys of " + type + " have no order that machines share: key it by an id, or mark it [WsxdSkip]";
        }

        /// <summary>Of a nullable or a collection. That of a map is a pair.</summary>
        public Plan Item => item ?? (item = Of(itemType));

        public Member Key => Item.Members(Pass.Whole)[0];

        public Member Value => Item.Members(Pass.Whole)[1];

        /// <summary>Whether it is written as an object whose names are its keys.</summary>
        public bool Named => Shape == Shape.Map && (Key.Plan.Shape <= Shape.UInt || Key.Plan.Shape == Shape.String);

        /// <summary>A bit for the pass of each of its own marked fields.</summary>
        public int Marks
        {
            get
            {
                if (marks >= 0) return marks;
                int found = 0;
                foreach (Member member in DeclaredMembers()) found |= 1 << (int)member.Pass & AnyMarks;
                return marks = found;
            }
        }

        public Member[] Members(Pass pass)
        {
            if (members[(int)pass] != null) return members[(int)pass];
            var chosen = new List<Member>();
            foreach (Member member in DeclaredMembers())
            {
                if (pass == Pass.Whole || member.Pass == pass) chosen.Add(member.In(pass == Pass.Hashed ? pass : Pass.Whole));
                else if (member.Pass == Pass.Hashed && member.Problem == null && member.Plan.MayHold(pass, 0)) chosen.Add(member.In(pass));
            }
            return members[(int)pass] = chosen.ToArray();
        }

        /// <summary>Whether a value of this very type has anything to write in a pass.</summary>
        public bool Concerns(Pass pass)
        {
            if (pass == Pass.Hashed || pass == Pass.Whole) return true;
            return Shape == Shape.Object ? Members(pass).Length > 0 : Shape >= Shape.Sequence && Shape <= Shape.Map;
        }

        // Any class may, since a field may hold a subclass.
        bool MayHold(Pass mark, int depth)
        {
            if (Shape < Shape.Nullable || Shape == Shape.Refused) return false;
            if (Shape == Shape.Any || Shape == Shape.Object && !Type.IsValueType || depth > 8) return true;
            if (Shape != Shape.Object) return Item.MayHold(mark, depth + 1);
            return DeclaredMembers().Exists(member => member.Pass == mark || member.Pass == Pass.Hashed && member.Plan.MayHold(mark, depth + 1));
        }

        // Those of base classes first, each in the order of the source.
        List<Member> DeclaredMembers()
        {
            var found = new List<Member>();
            for (Type owner = Type; owner != null && (owner == Type || !Foreign(owner)); owner = owner.BaseType)
            {
                FieldInfo[] fields = owner.GetFields(Declared);
                Array.Sort(fields, (a, b) => b.MetadataToken.CompareTo(a.MetadataToken));
                foreach (FieldInfo field in fields)
                {
                    Member member = MemberOf(field);
                    if (member == null) continue;
                    if (found.Exists(other => other.Name == member.Name)) member.Name = owner.Name + "_" + member.Name;
                    member.Name = string.Intern(member.Name); // the state knows a name by its identity
                    found.Insert(0, member);
                }
            }
            return found;
        }

        static Member MemberOf(FieldInfo field)
        {
            Type owner = field.DeclaringType;
            // The compiler names the field of an auto-property "<Name>k__BackingField".
            int end = field.Name.IndexOf('>');
            string name = field.Name[0] == '<' && end > 1 ? field.Name.Substring(1, end - 1) : field.Name;
            MemberInfo property = Array.Find(owner.GetProperties(Declared), candidate => candidate.Name == name);
            Func<Type, Attribute> marked = kind => Attribute.GetCustomAttribute(field, kind) ?? (property == null ? null : Attribute.GetCustomAttribute(property, kind));
            if (marked(typeof(WsxdSkipAttribute)) != null || Skipped(field.FieldType) && !Foreign(owner) || owner.GetEvent(name, Declared) != null) return null;
            var member = new Member
            {
                Field = field,
                Name = ((WsxdNameAttribute)marked(typeof(WsxdNameAttribute)))?.Name ?? name,
                Where = owner.Name + "." + name,
                Pass = marked(typeof(WsxdLocalAttribute)) != null ? Pass.Local : marked(typeof(WsxdWatchAttribute)) != null ? Pass.Watch : Pass.Hashed,
                Plan = Of(field.FieldType),
            };
            member.Problem = member.Plan.Problem;
            if (member.Problem != null) member.Pass = Pass.Hashed; // which always runs, and so reports it
            return member;
        }

        static Shape ShapeOf(Type type, out Type item)
        {
            item = type.IsArray ? type.GetElementType() : Nullable.GetUnderlyingType(type);
            if (type == typeof(byte[])) return Shape.Bytes;
            if (item != null) return Of(item).Shape == Shape.Refused ? Shape.Refused : type.IsArray ? Shape.Sequence : Shape.Nullable;
            switch (Type.GetTypeCode(type)) // of an enum, that of its integer
            {
                case TypeCode.SByte: case TypeCode.Int16: case TypeCode.Int32: case TypeCode.Int64: return Shape.Int;
                case TypeCode.Byte: case TypeCode.UInt16: case TypeCode.UInt32: case TypeCode.UInt64: case TypeCode.Char: return Shape.UInt;
                case TypeCode.Boolean: return Shape.Bool;
                case TypeCode.Single: return Shape.Float;
                case TypeCode.Double: return Shape.Double;
                case TypeCode.String: return Shape.String;
            }
            if (type == typeof(DateTime) || type == typeof(TimeSpan)) return Shape.Time;
            if (type == typeof(decimal) || type == typeof(Guid)) return Shape.Printed;
            if (type.IsPointer || typeof(Delegate).IsAssignableFrom(type) || HidesElements(type) || Skipped(type)) return Shape.Refused;
            if (type.IsInterface || type.IsAbstract || type == typeof(object)) return Shape.Any;
            if (type.IsValueType) return !Foreign(type) || Open(type) ? Shape.Object : Shape.Refused;
            bool hasFields = false;
            Type library = type;
            for (; !Foreign(library); library = library.BaseType) hasFields |= library.GetFields(Declared).Length > 0;
            if (Within(library, "System.Collections")) return hasFields ? Shape.Refused : CollectionShape(library, out item);
            return library == type || library != typeof(object) && Within(library, "System") ? Shape.Refused : Shape.Object;
        }

        static Shape CollectionShape(Type type, out Type item)
        {
            Type[] interfaces = type.GetInterfaces();
            Func<Type, Type> find = generic => Array.Find(interfaces, one => one.IsGenericType && one.GetGenericTypeDefinition() == generic);
            item = find(typeof(IEnumerable<>))?.GetGenericArguments()[0];
            if (item == null || type.Name == "ConcurrentBag`1" || type.IsNested) return Shape.Refused; // nested ones are views, such as a map's keys
            return find(typeof(IDictionary<,>)) != null ? Shape.Map : find(typeof(ISet<>)) != null ? Shape.Set : Shape.Sequence;
        }

        // The private fields of libraries differ by runtime and by machine, as an engine's instance ids do.
        static bool Foreign(Type type) =>
            Within(type, "System") || Within(type, "Unity.Collections") || !type.IsValueType && (Within(type, "UnityEngine") || Within(type, "Godot"));

        static bool Skipped(Type type) => type.IsDefined(typeof(WsxdSkipAttribute), true);

        static bool Within(Type type, string space) => (type.Namespace + ".").StartsWith(space + ".", StringComparison.Ordinal);

        static bool Open(Type type) =>
            type.IsGenericType && type.GetGenericTypeDefinition() == typeof(KeyValuePair<,>) || Array.TrueForAll(type.GetFields(Declared), field => field.IsPublic);

        // Reflection shows only the first element of a fixed buffer or an inline array.
        static bool HidesElements(Type type) =>
            type.IsValueType && Array.Exists(type.GetCustomAttributes(false), one => one is UnsafeValueTypeAttribute || one.GetType().Name == "InlineArrayAttribute");

        // Whether keys of a type sort alike on all machines.
        static bool Ordered(Type key)
        {
            Plan plan = Of(key.IsValueType || key == typeof(string) ? key : typeof(object));
            if (plan.Shape != Shape.Object) return plan.Shape <= Shape.Printed;
            return Array.TrueForAll(key.GetFields(Declared), field => Ordered(field.FieldType))
                && plan.Members(Pass.Hashed).Length == key.GetFields(Declared).Length;
        }
    }
}
