version: "2"

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - durationcheck
    - errorlint
    - forbidigo
    - misspell
    - nolintlint
    - revive
    - rowserrcheck
    - unconvert
    - usestdlibvars
    - wastedassign
  settings:
    forbidigo:
      forbid:
        - pattern: ^time\.(Now|Since|Until|After|AfterFunc|NewTimer|NewTicker|Sleep)$
          msg: the core is given the time
    nolintlint:
      require-explanation: true
      require-specific: true
    depguard:
      rules:
        leaves:
          files: ["${base-path}/proto/*.go", "${base-path}/ratelimit/*.go", "${base-path}/internal/patch/*.go", "!$test"]
          list-mode: strict
          allow: [$gostd]
        client:
          files: ["${base-path}/client/*.go", "${base-path}/internal/record/*.go", "${base-path}/internal/laxjson/*.go", "!$test"]
          list-mode: strict
          allow:
            - $gostd
            - github.com/wsxd/wsxd/internal/laxjson
            - github.com/wsxd/wsxd/internal/patch
            - github.com/wsxd/wsxd/internal/record
        core:
          files: ["${base-path}/peer/*.go", "${base-path}/internal/model/*.go", "${base-path}/internal/rules/*.go", "!$test"]
          list-mode: strict
          allow:
            - $gostd
            - github.com/wsxd/wsxd/internal/model
            - github.com/wsxd/wsxd/internal/rules
            - github.com/wsxd/wsxd/proto
            - github.com/wsxd/wsxd/ratelimit
          deny:
            - {pkg: net, desc: the core has no socket}
            - {pkg: os, desc: the core has no file}
            - {pkg: log, desc: the core has no logger}
        lobby:
          files: ["${base-path}/lobby/*.go", "!$test"]
          list-mode: lax
          allow: [github.com/wsxd/wsxd/ratelimit, github.com/wsxd/wsxd/internal/lobbylink]
          deny: [{pkg: github.com/wsxd/wsxd, desc: lobby imports only ratelimit and lobbylink}]
        transport:
          files: ["${base-path}/transport/*.go", "!$test"]
          list-mode: lax
          allow: [github.com/wsxd/wsxd/transport/internal, github.com/wsxd/wsxd/internal/udp]
          deny: [{pkg: github.com/wsxd/wsxd, desc: transport carries opaque packets}]
        transport-parts:
          files: ["${base-path}/transport/internal/*/*.go", "${base-path}/internal/udp/*.go", "!$test"]
          list-mode: lax
          allow: [github.com/wsxd/wsxd/internal/udp]
          deny:
            - {pkg: github.com/wsxd/wsxd, desc: each part of the transport stands alone}
            - {pkg: github.com/quic-go, desc: QUIC runs above the parts}
        analysis:
          files: ["${base-path}/internal/analysis/*.go", "${base-path}/internal/analysis/diff/*.go", "!$test"]
          list-mode: lax
          allow:
            - github.com/wsxd/wsxd/internal/analysis/
            - github.com/wsxd/wsxd/internal/laxjson
            - github.com/wsxd/wsxd/internal/lazy
            - github.com/wsxd/wsxd/internal/model
            - github.com/wsxd/wsxd/internal/redact
            - github.com/wsxd/wsxd/internal/render/term
            - github.com/wsxd/wsxd/internal/rules
          deny:
            - {pkg: github.com/wsxd/wsxd, desc: "analysis knows nothing of wording, the network or the daemon"}
            - {pkg: net, desc: analysis has no socket}
        render:
          files: ["${base-path}/internal/render/*.go", "!$test"]
          list-mode: lax
          allow:
            - github.com/wsxd/wsxd/internal/analysis
            - github.com/wsxd/wsxd/internal/lazy
            - github.com/wsxd/wsxd/internal/model
            - github.com/wsxd/wsxd/internal/redact
            - github.com/wsxd/wsxd/internal/render
          deny:
            - {pkg: github.com/wsxd/wsxd, desc: "render words findings, and knows nothing of the network or the daemon"}
            - {pkg: net, desc: render has no socket}
        bundle:
          files: ["${base-path}/bundle/*.go", "!$test"]
          list-mode: lax
          allow:
            - github.com/wsxd/wsxd/internal/analysis
            - github.com/wsxd/wsxd/internal/laxjson
            - github.com/wsxd/wsxd/internal/lazy
            - github.com/wsxd/wsxd/internal/model
            - github.com/wsxd/wsxd/internal/redact
            - github.com/wsxd/wsxd/internal/files/repack
            - github.com/wsxd/wsxd/internal/files/retain
            - github.com/wsxd/wsxd/internal/render
            - github.com/wsxd/wsxd/internal/recording/wsr
            - github.com/wsxd/wsxd/internal/timeline
          deny: [{pkg: github.com/wsxd/wsxd, desc: bundle knows nothing of the network or the daemon}]
  exclusions:
    presets: [std-error-handling]
    rules:
      - linters: [forbidigo]
        path-except: ^(peer|proto|ratelimit|internal/model|internal/rules)/
      - linters: [forbidigo]
        path: _test\.go$

issues:
  max-issues-per-linter: 0
  max-same-issues: 0

formatters:
  enable: [gofmt]
