using System;
using System.Diagnostics;
using System.Net;
using System.Net.Sockets;
using System.Text;

namespace Wsxd
{
    /// <summary>One non-blocking connection. Nothing here throws.</summary>
    internal sealed class Link
    {
        public const long NoWait = 0, ForEver = long.MaxValue;
        public const int MaxLine = 24 << 20;

        readonly Socket socket;
        readonly ByteBuffer inbox = new ByteBuffer();
        readonly ArraySegment<byte>[] segment = new ArraySegment<byte>[1];
        int used, scanned, lineStart;

        public readonly string Token;

        Link(Socket socket, string token)
        {
            this.socket = socket;
            Token = token;
        }

        /// <summary>Set once nothing more can be written. Lines may still be unread.</summary>
        public bool Broken { get; private set; }

        /// <summary>Set once nothing more can be read.</summary>
        public bool Ended { get; private set; }

        public static long NowMs => Stopwatch.GetTimestamp() / (Stopwatch.Frequency / 1000) + 1;

        /// <summary>Returns null when there is no daemon, with a complaint if the address is not valid.</summary>
        public static Link Dial(string address, string token, int socketBuffer, int timeoutMs, out string complaint)
        {
            string fallback = null;
            try
            {
                DaemonAddress.Find(ref address, ref fallback, ref token);
            }
            catch (Exception)
            {
                // An unreadable file names no daemon.
            }
            Link link = DialAt(address, token, socketBuffer, timeoutMs, out complaint);
            return link != null || complaint != null ? link : DialAt(fallback, token, socketBuffer, timeoutMs, out complaint);
        }

        static Link DialAt(string address, string token, int socketBuffer, int timeoutMs, out string complaint)
        {
            Socket socket = null;
            complaint = null;
            try
            {
                if (string.IsNullOrEmpty(address)) return null;
                EndPoint endPoint = DaemonAddress.Parse(address);
                if (endPoint == null)
                {
                    complaint = "the daemon's address \"" + address + "\" is neither unix:PATH nor tcp:127.0.0.1:PORT";
                    return null;
                }
                bool tcp = endPoint is IPEndPoint;
                socket = new Socket(endPoint.AddressFamily, SocketType.Stream, tcp ? ProtocolType.Tcp : ProtocolType.Unspecified) { Blocking = false };
                if (tcp) socket.NoDelay = true;
                if (socketBuffer > 0) WishForBuffer(socket, socketBuffer);
                if (Connect(socket, endPoint, timeoutMs)) return new Link(socket, token);
            }
            catch (Exception)
            {
                // A refusal and a platform without such sockets both mean: no daemon.
            }
            socket?.Close();
            return null;
        }

        static void WishForBuffer(Socket socket, int bytes)
        {
            try
            {
                socket.SendBufferSize = bytes;
            }
            catch (SocketException)
            {
                // Some systems refuse a large size where others cap it. The default works too.
            }
        }

        static bool Connect(Socket socket, EndPoint endPoint, int timeoutMs)
        {
            try
            {
                socket.Connect(endPoint);
                return true;
            }
            catch (SocketException e) when (endPoint is IPEndPoint && IsLater(e.SocketErrorCode))
            {
                return socket.Poll(timeoutMs * 1000, SelectMode.SelectWrite) &&
                    (int)socket.GetSocketOption(SocketOptionLevel.Socket, SocketOptionName.Error) == 0;
            }
        }

        static bool IsLater(SocketError error) =>
            error == SocketError.WouldBlock || error == SocketError.InProgress || error == SocketError.Interrupted;

        /// <summary>Writes until the deadline, and returns how much the socket took.</summary>
        public int Write(byte[] data, int offset, int count, long deadline)
        {
            int done = 0;
            while (!Broken)
            {
                SocketError error;
                // Not Send(byte[]): on Mono, and so in Unity, that spins until a full socket has taken everything.
                segment[0] = new ArraySegment<byte>(data, offset + done, count - done);
                done += Math.Max(socket.Send(segment, SocketFlags.None, out error), 0);
                Broken = error != SocketError.Success && !IsLater(error);
                if (done == count || deadline == NoWait || Broken || !WaitFor(SelectMode.SelectWrite, deadline)) break;
            }
            return done;
        }

        /// <summary>Waits for at most a second. Returns false once the deadline has passed.</summary>
        public bool WaitFor(SelectMode mode, long deadline)
        {
            long left = deadline - NowMs;
            if (left <= 0 || Ended) return false;
            try
            {
                socket.Poll((int)Math.Min(left, 1000) * 1000, mode);
            }
            catch (SocketException)
            {
                Close();
            }
            return true;
        }

        /// <summary>Returns null when no whole line has come.</summary>
        public string ReadLine()
        {
            do
            {
                int end = scanned < inbox.Size ? Array.IndexOf(inbox.Data, (byte)'\n', scanned, inbox.Size - scanned) : -1;
                scanned = end < 0 ? inbox.Size : end + 1;
                if (end < 0) continue;
                string line = Encoding.UTF8.GetString(inbox.Data, used, end - used);
                lineStart = used;
                used = scanned;
                return line;
            } while (Receive());
            return null;
        }

        /// <summary>ReadLine that leaves the line to be read.</summary>
        public string PeekLine()
        {
            string line = ReadLine();
            if (line != null) scanned = used = lineStart;
            return line;
        }

        bool Receive()
        {
            if (Ended) return false;
            if (used > 0) Buffer.BlockCopy(inbox.Data, used, inbox.Data, 0, inbox.Size - used);
            scanned = inbox.Size -= used;
            used = 0;
            inbox.Reserve(16 << 10);
            SocketError error;
            int count = socket.Receive(inbox.Data, inbox.Size, inbox.Data.Length - inbox.Size, SocketFlags.None, out error);
            if (IsLater(error)) return false;
            // What was there before is all of one line. What came may hold later ones.
            if (count <= 0 || inbox.Size > MaxLine) Close();
            else inbox.Size += count;
            return !Ended;
        }

        /// <summary>Closing a TCP socket with unread replies would reset it and could lose the last lines.</summary>
        public void AwaitEnd(long deadline)
        {
            if (Broken) return;
            try
            {
                socket.Shutdown(SocketShutdown.Send);
            }
            catch (SocketException)
            {
                return;
            }
            while (ReadLine() != null || WaitFor(SelectMode.SelectRead, deadline)) { }
        }

        public void Close()
        {
            Broken = Ended = true;
            socket.Close();
        }
    }
}
