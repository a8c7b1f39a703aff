using System;
using System.Collections.Generic;
using UnityEngine;

namespace Wsxd
{
    /// <summary>
    /// Owns a <see cref="WsxdClient"/> while it is enabled, and polls it every frame. When the editor reloads scripts
    /// during play, it closes the client, opens another and resumes the match. It has never been run in Unity.
    /// </summary>
    [DisallowMultipleComponent, DefaultExecutionOrder(-1000), WsxdSkip]
    public class WsxdBehaviour : MonoBehaviour
    {
        // Unity carries serializable fields over a reload, private ones too. It makes no null, hence the flag.
        WsxdMatch match;
        bool inMatch;
        [NonSerialized] WsxdClient client;
        [NonSerialized] bool closed;

        /// <summary>Gets each event. A reload forgets the listeners, so subscribe in OnEnable.</summary>
        public event Action<WsxdEvent> Received;

        /// <summary>Never null, and does nothing once this is disabled. A reload replaces it, so keep no copy.</summary>
        public WsxdClient Client => client ?? Open();

        /// <summary>Starts a match that goes on after a reload.</summary>
        public void Begin(WsxdMatch newMatch)
        {
            Client.Begin(newMatch);
            match = newMatch ?? new WsxdMatch();
            inMatch = !closed;
        }

        /// <summary>Says that the match is over. Disabling this does so too.</summary>
        public void End()
        {
            inMatch = false;
            client?.End();
        }

        /// <summary>By default, the product's name and version, with the engine's version and the scripting backend.</summary>
        protected virtual WsxdOptions Options()
        {
#if ENABLE_IL2CPP
            const string backend = "IL2CPP";
#else
            const string backend = "Mono";
#endif
            var env = new Dictionary<string, string> { { "unity", Application.unityVersion }, { "backend", backend } };
            return new WsxdOptions { Game = Application.productName, Build = Application.version, Env = env };
        }

        /// <summary>Opens the client, unless another script has asked for it already.</summary>
        protected virtual void OnEnable()
        {
#if UNITY_EDITOR
            UnityEditor.AssemblyReloadEvents.beforeAssemblyReload += Close;
#endif
            if (client == null || closed) Open();
        }

        /// <summary>Sends what is queued, and hands out the events. Errors also go to the console.</summary>
        protected virtual void LateUpdate()
        {
            for (WsxdEvent e; (e = Client.Poll()) != null;)
            {
                if (e.Kind == WsxdEventKind.Error) Debug.LogWarning("wsxd: " + e.Message, this);
                Received?.Invoke(e);
            }
        }

        /// <summary>Ends the match and closes the client, or the editor would keep the connection.</summary>
        protected virtual void OnDisable()
        {
#if UNITY_EDITOR
            UnityEditor.AssemblyReloadEvents.beforeAssemblyReload -= Close;
#endif
            if (closed) return; // for a reload, which the match outlives
            End();
            Close();
        }

        WsxdClient Open()
        {
            client = new WsxdClient(Options());
            closed = false;
            if (!inMatch) return client;
            match.Resume = true;
            client.Begin(match);
            return client;
        }

        void Close()
        {
            closed = true;
            client?.Close();
        }
    }
}
