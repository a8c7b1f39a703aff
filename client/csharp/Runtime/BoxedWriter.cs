using System;
using System.Collections;
using System.Globalization;

namespace Wsxd
{
    /// <summary>Writes what is within an object by plain reflection, which runs anywhere but boxes each value.</summary>
    internal static class BoxedWriter
    {
        public static Action<Walker, object> For(Plan plan, Pass pass)
        {
            if (plan.Shape == Shape.Object) return (walker, value) => WriteMembers(walker, plan, value, pass);
            if (plan.Shape != Shape.Sequence) return (walker, value) => WriteSorted(walker, plan, (IEnumerable)value, pass);
            return (walker, value) => WriteItems(walker, plan.Item, value as Array, 0, ((IEnumerable)value).GetEnumerator(), pass);
        }

        public static void WriteLeaf(WsxdState state, Plan plan, string name, object value)
        {
            switch (plan.Shape)
            {
                case Shape.Int: case Shape.Time: state.Int(name, ToInt(value)); break;
                case Shape.UInt: state.UInt(name, ToUInt(value)); break;
                case Shape.Bool: state.Bool(name, (bool)value); break;
                case Shape.Float: state.Float(name, (float)value); break;
                case Shape.Double: state.Double(name, (double)value); break;
                case Shape.Bytes: state.Bytes(name, (byte[])value); break;
                default: state.String(name, ToText(value)); break;
            }
        }

        public static string ToText(object value) => Convert.ToString(value, CultureInfo.InvariantCulture);

        static long ToInt(object value) =>
            value is int ? (int)value : value is DateTime ? ((DateTime)value).Ticks : value is TimeSpan ? ((TimeSpan)value).Ticks : Convert.ToInt64(value, null);

        static ulong ToUInt(object value) => Convert.ToUInt64(value, null);

        static void Write(Walker walker, Plan plan, string name, object value, Pass pass)
        {
            if (plan.Shape == Shape.Nullable && value != null) plan = plan.Item;
            if (plan.Shape < Shape.Nullable) WriteLeaf(walker.State, plan, name, value);
            else if (plan.Shape == Shape.Object && plan.Type.IsValueType)
            {
                walker.State.Object(name);
                WriteMembers(walker, plan, value, pass);
                walker.State.End();
            }
            else walker.Write(plan, name, value, pass);
        }

        static void WriteMembers(Walker walker, Plan plan, object owner, Pass pass)
        {
            walker.Marks |= plan.Marks;
            foreach (Member member in plan.Members(pass))
            {
                if (member.Problem != null) walker.Report(member, member.Problem);
                else if (walker.State.Wants(member.Name))
                {
                    if (member.Plan.Shape >= Shape.Nullable && !member.Plan.Type.IsValueType) walker.At = member;
                    Write(walker, member.Plan, member.Name, member.Field.GetValue(owner), member.Pass);
                }
            }
        }

        // An array of several dimensions is written as arrays within arrays.
        static void WriteItems(Walker walker, Plan item, Array array, int dimension, IEnumerator items, Pass pass)
        {
            for (int left = array?.GetLength(dimension) ?? int.MaxValue; left > 0; left--)
            {
                if (dimension + 1 < array?.Rank)
                {
                    walker.State.Array();
                    WriteItems(walker, item, array, dimension + 1, items, pass);
                    walker.State.End();
                }
                else if (items.MoveNext()) Write(walker, item, null, items.Current, pass);
                else return;
            }
        }

        static void WriteSorted(Walker walker, Plan plan, IEnumerable collection, Pass pass)
        {
            var items = new ArrayList();
            foreach (object item in collection) items.Add(item);
            SortedItems sorted = walker.Borrow(plan);
            sorted.Start(items.Count);
            for (int i = 0; i < items.Count; i++)
            {
                if (plan.Shape == Shape.Map) PutKey(sorted, plan.Key.Plan, plan.Key.Field.GetValue(items[i]));
                else PutKey(sorted, plan.Item, items[i]);
                sorted.EndKey(i);
            }
            sorted.Sort();
            for (int i = 0; i < items.Count; i++)
            {
                object item = items[sorted.At(i)];
                if (plan.Named) Write(walker, plan.Value.Plan, NameOf(walker, plan.Key.Plan, plan.Key.Field.GetValue(item)), plan.Value.Field.GetValue(item), pass);
                else Write(walker, plan.Item, null, item, pass);
            }
            walker.GiveBack(plan, sorted);
        }

        static string NameOf(Walker walker, Plan plan, object key) =>
            plan.Shape == Shape.Int ? walker.NameOfInt(ToInt(key)) : plan.Shape == Shape.UInt ? walker.NameOfUInt(ToUInt(key)) : (string)key;

        static void PutKey(SortedItems sorted, Plan plan, object key)
        {
            switch (plan.Shape)
            {
                case Shape.Int: case Shape.Time: sorted.Int(ToInt(key)); break;
                case Shape.UInt: sorted.UInt(ToUInt(key)); break;
                case Shape.Bool: sorted.Bool((bool)key); break;
                case Shape.Float: case Shape.Double: sorted.Double(Convert.ToDouble(key, null)); break;
                case Shape.Object:
                    foreach (Member member in plan.Members(Pass.Whole)) PutKey(sorted, member.Plan, member.Field.GetValue(key));
                    break;
                default: sorted.String(ToText(key)); break;
            }
        }
    }
}
