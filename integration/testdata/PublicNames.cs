// Prints the public members of the client that it is compiled with, one a line.
using System;
using System.Reflection;

static class PublicNames
{
    static void Main()
    {
        foreach (Type type in Assembly.GetExecutingAssembly().GetExportedTypes())
            foreach (MemberInfo member in type.GetMembers())
                Console.WriteLine(type + " has " + member);
    }
}
