using System;
using System.Collections.Generic;

namespace Wsxd
{
    /// <summary>
    /// Follows the references in a game's state, and guards against cycles. What is within each object is written by
    /// code from <see cref="CompiledWriter"/>, or by <see cref="BoxedWriter"/> where no code can be made.
    /// </summary>
    internal sealed class Walker
    {
        public const string NullText = "<null>";
        const int MaxNesting = 240; // below the depth at which a state loses its detail
        const int MaxFollowed = 1 << 20; // bounds the walk of objects that share their parts many times over
        const int MaxReported = 100;

        public readonly WsxdState State;
        /// <summary>The innermost field that holds other values, for errors.</summary>
        public Member At;
        /// <summary>Those of the plans met so far.</summary>
        public int Marks;

        readonly WsxdClient client;
        readonly Step[] path = new Step[MaxNesting + 1];
        readonly Dictionary<Plan, Stack<SortedItems>> spare = new Dictionary<Plan, Stack<SortedItems>>();
        readonly List<Problem> reported = new List<Problem>();
        readonly ByteBuffer digits = new ByteBuffer();
        int steps, followed;

        public Walker(WsxdState state, WsxdClient client)
        {
            State = state;
            this.client = client;
        }

        public void Describe(object root)
        {
            Marks = 0;
            try
            {
                Plan plan = root == null ? null : Plan.Of(root.GetType());
                if (plan?.Shape != Shape.Object)
                {
                    Report(null, "Describe needs a class or struct of the game's, and not null or a collection");
                    return;
                }
                Walk(plan, root, Pass.Hashed);
                int found = State.KeepsDetail ? Marks : 0;
                if ((found >> (int)Pass.Local & 1) != 0) Walk(plan, root, Pass.Local);
                if ((found >> (int)Pass.Watch & 1) != 0) Walk(plan, root, Pass.Watch);
            }
            catch (Exception error) // as when another thread changes a list
            {
                Report(At, "describing stopped at " + error.GetType().Name + ": " + error.Message);
                State.EndAll();
            }
            finally
            {
                Array.Clear(path, 0, path.Length);
                At = null;
            }
        }

        void Walk(Plan plan, object root, Pass pass)
        {
            path[0].Value = root;
            steps = 1;
            followed = 0;
            if (pass == Pass.Local) State.Object("local");
            if (pass == Pass.Watch) State.Watch();
            WriteWithin(plan, root, pass);
            State.EndAll();
        }

        /// <summary>Writes an object, or a boxed value.</summary>
        public void Write(Plan declared, string name, object value, Pass pass)
        {
            if (value == null)
            {
                State.String(name, NullText);
                return;
            }
            Type type = value.GetType();
            Plan plan = ReferenceEquals(type, declared.Type) ? declared : Plan.Of(type);
            if (plan.Shape == Shape.Refused) Report(At, plan.Problem);
            else if (plan.Shape == Shape.Any || pass != Pass.Hashed && !plan.Concerns(pass)) // the first is a bare object, such as a lock
            {
                State.Object(name);
                State.End();
            }
            else if (plan.Shape < Shape.Object) BoxedWriter.WriteLeaf(State, plan, name, value);
            else if (MayFollow(value))
            {
                if (plan.Shape == Shape.Object || plan.Named) State.Object(name);
                else State.Array(name);
                // Two kinds may have equal fields.
                if (plan != declared && plan.Shape == Shape.Object) State.String("$type", plan.Name);
                Member outer = At;
                path[steps++].Value = value;
                WriteWithin(plan, value, pass);
                steps--;
                At = outer;
                State.End();
            }
        }

        void WriteWithin(Plan plan, object value, Pass pass)
        {
            Action<Walker, object> write = plan.Writers[(int)pass];
            if (write == null) plan.Writers[(int)pass] = write = CompiledWriter.For(plan, pass) ?? BoxedWriter.For(plan, pass);
            write(this, value);
        }

        bool MayFollow(object value)
        {
            if (State.Cut) return false;
            bool cycle = false;
            for (int i = 0; i < steps; i++) cycle |= path[i].Value == value;
            if (cycle) Report(At, "it closes a cycle: hold an id in its place, or mark it [WsxdSkip]");
            else if (State.Depth >= MaxNesting) Report(At, "it nests over 240 levels deep: keep a long chain in a list");
            else if (++followed >= MaxFollowed) Report(At, "the state has over a million references: mark those to shared objects [WsxdSkip]");
            return !State.Cut;
        }

        /// <summary>Spoils the description, and raises an error once. While one waits to be polled, others wait for a later tick.</summary>
        public void Report(Member member, string text)
        {
            State.Cut = true;
            foreach (Problem known in reported)
                if (known.Where == member?.Where && known.Text == text) return;
            if (reported.Count < MaxReported && client.CanComplain)
            {
                reported.Add(new Problem { Where = member?.Where, Text = text });
                client.Complain((member == null ? "" : "the state's field " + member.Where + ": ") + text.TrimEnd('.') + ". Such ticks are shed.");
            }
        }

        public string NameOfInt(long key) => State.NameOf(digits.Clear().PutInt(key));

        public string NameOfUInt(ulong key) => State.NameOf(digits.Clear().PutUInt(key));

        public SortedItems Borrow(Plan plan)
        {
            Stack<SortedItems> unused;
            if (!spare.TryGetValue(plan, out unused)) spare[plan] = unused = new Stack<SortedItems>();
            return unused.Count > 0 ? unused.Pop() : new SortedItems();
        }

        public void GiveBack(Plan plan, SortedItems used)
        {
            Array.Clear(used.Items, 0, Math.Min(used.Count, used.Items.Length));
            spare[plan].Push(used);
        }

        // Storing into an array of objects checks the type, and into one of structs does not.
        struct Step { public object Value; }

        sealed class Problem { public string Where, Text; }
    }
}
