using System;
using System.Globalization;
using System.IO;
using System.Net;
using System.Net.Sockets;
using System.Runtime.InteropServices;
using System.Text;

namespace Wsxd
{
    /// <summary>Where the daemon is.</summary>
    internal static class DaemonAddress
    {
        const int MaxFileBytes = 8 << 10;

        /// <summary>
        /// Replaces an empty address, and the token, by those in the environment or the address file.
        /// The fallback is for a sandbox that hides the address.
        /// </summary>
        public static void Find(ref string address, ref string fallback, ref string token)
        {
            if (!string.IsNullOrEmpty(address)) return;
            address = Variable("WSXD_SOCKET");
            fallback = Variable("WSXD_SOCKET_FALLBACK");
            token = Variable("WSXD_SOCKET_TOKEN");
            if (address != null) return;
            fallback = token = null;
            string path = Variable("WSXD_ADDRESS_FILE") ?? DefaultFile();
            if (!File.Exists(path)) return;
            // The daemon must be able to replace the file while it is open here.
            using (var file = new FileStream(path, FileMode.Open, FileAccess.Read, FileShare.ReadWrite | FileShare.Delete))
            {
                if (file.Length > MaxFileBytes) return;
                foreach (string line in new StreamReader(file).ReadToEnd().Split('\r', '\n'))
                {
                    if (line.StartsWith("socket=", StringComparison.Ordinal)) address = line.Substring("socket=".Length);
                    if (line.StartsWith("fallback=", StringComparison.Ordinal)) fallback = line.Substring("fallback=".Length);
                    if (line.StartsWith("token=", StringComparison.Ordinal)) token = line.Substring("token=".Length);
                }
            }
        }

        public static string Variable(string name)
        {
            string value = Environment.GetEnvironmentVariable(name);
            return value == "" ? null : value;
        }

        static string DefaultFile()
        {
            string root = Variable("HOME"), below = ".local/share", xdg = Variable("XDG_DATA_HOME");
            if (RuntimeInformation.IsOSPlatform(OSPlatform.Windows))
            {
                root = Variable("LOCALAPPDATA");
                below = "";
            }
            else if (RuntimeInformation.IsOSPlatform(OSPlatform.OSX)) below = "Library/Application Support";
            else if (xdg != null && xdg[0] == '/')
            {
                root = xdg;
                below = "";
            }
            return root == null ? null : Path.Combine(root, below, "wsxd", "address");
        }

        /// <summary>
        /// Returns null for an address that is not valid. It takes loopback only, so that neither a name lookup
        /// nor a typing mistake can send the token and the game's state elsewhere.
        /// </summary>
        public static EndPoint Parse(string address)
        {
            if (address.StartsWith("unix:", StringComparison.OrdinalIgnoreCase))
                return address.Length > "unix:".Length ? new UnixEndPoint(address.Substring("unix:".Length)) : null;
            int colon = address.LastIndexOf(':');
            string host = address.Substring(0, colon + 1).ToLowerInvariant();
            ushort port;
            if (!ushort.TryParse(address.Substring(colon + 1), NumberStyles.None, CultureInfo.InvariantCulture, out port)) return null;
            if (host == "tcp:127.0.0.1:" || host == "tcp:localhost:") return new IPEndPoint(IPAddress.Loopback, port);
            return host == "tcp:[::1]:" ? new IPEndPoint(IPAddress.IPv6Loopback, port) : null;
        }

        /// <summary>UnixDomainSocketEndPoint is missing from Unity's .NET Framework profile.</summary>
        sealed class UnixEndPoint : EndPoint
        {
            readonly byte[] path;

            public UnixEndPoint(string path) { this.path = Encoding.UTF8.GetBytes(path); }

            public override AddressFamily AddressFamily => AddressFamily.Unix;

            public override EndPoint Create(SocketAddress socketAddress) => this;

            public override SocketAddress Serialize()
            {
                var address = new SocketAddress(AddressFamily.Unix, 2 + path.Length + 1);
                for (int i = 0; i < path.Length; i++) address[2 + i] = path[i];
                return address;
            }
        }
    }
}
