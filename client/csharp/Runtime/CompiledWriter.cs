using System;
#if !ENABLE_IL2CPP
using System.Collections.Generic;
using System.Linq.Expressions;
using System.Reflection;
using static System.Linq.Expressions.Expression;
#endif

namespace Wsxd
{
    /// <summary>Makes code that writes what <see cref="BoxedWriter"/> does, without boxing.</summary>
    internal sealed class CompiledWriter
    {
#if ENABLE_IL2CPP
        public static Action<Walker, object> For(Plan plan, Pass pass) => null;
#else
        // Ahead-of-time runtimes would interpret the code, or lack its generic methods.
        static readonly bool Possible = !false.Equals(
            Type.GetType("System.Runtime.CompilerServices.RuntimeFeature")?.GetProperty("IsDynamicCodeCompiled")?.GetValue(null));

        readonly ParameterExpression walker = Parameter(typeof(Walker)), state = Variable(typeof(WsxdState));

        /// <summary>Returns null where no code can be made.</summary>
        public static Action<Walker, object> For(Plan plan, Pass pass)
        {
            try
            {
                return Possible ? new CompiledWriter().Compile(plan, pass) : null;
            }
            catch (Exception) // each runtime refuses in its own way
            {
                return null;
            }
        }

        Action<Walker, object> Compile(Plan plan, Pass pass)
        {
            ParameterExpression boxed = Parameter(typeof(object));
            Expression body = With(Convert(boxed, plan.Type), value =>
                plan.Shape == Shape.Object ? Members(plan, value, pass, true)
                : plan.Shape != Shape.Sequence ? Sorted(plan, value, pass)
                : plan.Type.IsArray ? Elements(plan.Item, value, new List<Expression>(), pass)
                : Items(plan, value, pass));
            return Lambda<Action<Walker, object>>(Block(new[] { state }, Assign(state, Field(walker, nameof(Walker.State))), body), walker, boxed).Compile();
        }

        Expression Write(Plan plan, Expression name, Expression value, Pass pass)
        {
            if (plan.Shape == Shape.Bytes) return Do(state, nameof(WsxdState.Bytes), name, value, Constant(-1));
            if (plan.Shape < Shape.Bytes) return Do(state, LeafMethod(plan), name, Leaf(plan, value));
            if (plan.Shape == Shape.Nullable)
                return With(value, held => IfThenElse(Property(held, "HasValue"),
                    Write(plan.Item, name, Property(held, "Value"), pass), Do(state, nameof(WsxdState.String), name, Constant(Walker.NullText))));
            if (plan.Shape == Shape.Object && plan.Type.IsValueType)
                return Within(nameof(WsxdState.Object), name, With(value, held => Members(plan, held, pass, false)));
            return Do(walker, nameof(Walker.Write), Constant(plan), name, Convert(value, typeof(object)), Constant(pass));
        }

        // The state and the sorter name their methods after the shapes.
        static string LeafMethod(Plan plan) => (plan.Shape == Shape.Time ? Shape.Int : plan.Shape == Shape.Printed ? Shape.String : plan.Shape).ToString();

        static Expression Leaf(Plan plan, Expression value)
        {
            switch (plan.Shape)
            {
                case Shape.Int: return Convert(value, typeof(long));
                case Shape.UInt: return Convert(value, typeof(ulong));
                case Shape.Time: return Property(value, "Ticks");
                case Shape.Printed: return Call(typeof(BoxedWriter), nameof(BoxedWriter.ToText), null, Convert(value, typeof(object)));
                default: return value;
            }
        }

        Expression Members(Plan plan, Expression owner, Pass pass, bool mayBeRoot)
        {
            var steps = new List<Expression> { Empty() };
            if (plan.Marks != 0) steps.Add(OrAssign(Field(walker, nameof(Walker.Marks)), Constant(plan.Marks)));
            foreach (Member member in plan.Members(pass))
            {
                if (member.Problem != null)
                {
                    steps.Add(Do(walker, nameof(Walker.Report), Constant(member), Constant(member.Problem)));
                    continue;
                }
                Expression name = Constant(member.Name), step = Write(member.Plan, name, Field(owner, member.Field), member.Pass);
                if (member.Plan.Shape >= Shape.Nullable && !member.Plan.Type.IsValueType) step = Block(Assign(Field(walker, nameof(Walker.At)), Constant(member)), step);
                steps.Add(mayBeRoot ? IfThen(Do(state, nameof(WsxdState.Wants), name), step) : step);
            }
            return Block(steps);
        }

        Expression Elements(Plan item, Expression array, List<Expression> indexes, Pass pass)
        {
            int rank = array.Type.GetArrayRank();
            return For(rank == 1 ? ArrayLength(array) : Do(array, nameof(Array.GetLength), Constant(indexes.Count)), i =>
            {
                indexes.Add(rank == 1 ? i : Add(i, Do(array, nameof(Array.GetLowerBound), Constant(indexes.Count))));
                return indexes.Count == rank
                    ? Write(item, NoName, ArrayAccess(array, indexes), pass)
                    : Within(nameof(WsxdState.Array), NoName, Elements(item, array, indexes, pass));
            });
        }

        // A collection's own enumerator is a struct, unlike that of its interface.
        Expression Items(Plan plan, Expression collection, Pass pass) =>
            With(Do(collection, "GetEnumerator"), items => While(Do(items, "MoveNext"), Write(plan.Item, NoName, Property(items, "Current"), pass)));

        Expression Sorted(Plan plan, Expression collection, Pass pass) =>
            With(Do(walker, nameof(Walker.Borrow), Constant(plan)), sorted =>
            With(Call(typeof(CompiledWriter), nameof(Copy), new[] { plan.Item.Type }, collection, sorted), items => Block(
                For(Field(sorted, nameof(SortedItems.Count)), i => Block(
                    plan.Shape == Shape.Map ? Key(sorted, plan.Key.Plan, Property(ArrayIndex(items, i), "Key")) : Key(sorted, plan.Item, ArrayIndex(items, i)),
                    Do(sorted, nameof(SortedItems.EndKey), i))),
                Do(sorted, nameof(SortedItems.Sort)),
                For(Field(sorted, nameof(SortedItems.Count)), i => With(ArrayIndex(items, Do(sorted, nameof(SortedItems.At), i)), item =>
                    plan.Named ? Write(plan.Value.Plan, NameOf(plan.Key.Plan, Property(item, "Key")), Property(item, "Value"), pass) : Write(plan.Item, NoName, item, pass))),
                Do(walker, nameof(Walker.GiveBack), Constant(plan), sorted))));

        static T[] Copy<T>(ICollection<T> collection, SortedItems to)
        {
            to.Start(collection.Count);
            if (to.Items.Length <= to.Count) to.Items = new T[2 * to.Count + 1];
            collection.CopyTo((T[])to.Items, 0);
            return (T[])to.Items;
        }

        Expression NameOf(Plan plan, Expression key) =>
            plan.Shape == Shape.String ? key : Do(walker, plan.Shape == Shape.Int ? nameof(Walker.NameOfInt) : nameof(Walker.NameOfUInt), Leaf(plan, key));

        static Expression Key(Expression sorted, Plan plan, Expression key)
        {
            if (plan.Shape == Shape.Float) return Do(sorted, nameof(SortedItems.Double), Convert(key, typeof(double)));
            if (plan.Shape != Shape.Object) return Do(sorted, LeafMethod(plan), Leaf(plan, key));
            var steps = new List<Expression> { Empty() };
            foreach (Member member in plan.Members(Pass.Whole)) steps.Add(Key(sorted, member.Plan, Field(key, member.Field)));
            return Block(steps);
        }

        static Expression NoName => Constant(null, typeof(string));

        Expression Within(string opener, Expression name, Expression body) => Block(Do(state, opener, name), body, Do(state, nameof(WsxdState.End)));

        static Expression Do(Expression target, string method, params Expression[] arguments)
        {
            const BindingFlags flags = BindingFlags.Instance | BindingFlags.Public | BindingFlags.NonPublic;
            return Call(target, target.Type.GetMethod(method, flags, null, Array.ConvertAll(arguments, argument => argument.Type), null), arguments);
        }

        static Expression With(Expression value, Func<Expression, Expression> body)
        {
            ParameterExpression held = Variable(value.Type);
            return Block(new[] { held }, Assign(held, value), body(held));
        }

        static Expression While(Expression condition, Expression body)
        {
            LabelTarget done = Label();
            return Loop(IfThenElse(condition, body, Break(done)), done);
        }

        static Expression For(Expression count, Func<Expression, Expression> body) =>
            With(Constant(0), i => While(LessThan(i, count), Block(body(i), PreIncrementAssign(i))));
#endif
    }
}
