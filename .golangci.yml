version: "2"
run:
  build-tags: [e2e]
linters:
  default: standard
  enable: [bodyclose, copyloopvar, depguard, errorlint, misspell, unconvert, usestdlibvars]
  settings:
    depguard: # imports run down the table in docs/architecture.md
      rules:
        formats:
          list-mode: lax
          files: ["**/internal/record/**", "**/internal/call/**", "**/internal/proof/**", "**/internal/ledger/**", "!$test"]
          deny: &upward
            - {pkg: github.com/tooltrail/tooltrail, desc: this package is not below yours}
            - {pkg: net/http, desc: HTTP belongs to the API and the console}
          allow:
            - github.com/tooltrail/tooltrail/internal/record
            - github.com/tooltrail/tooltrail/internal/jsonscan
            - github.com/tooltrail/tooltrail/internal/durable
            - github.com/tooltrail/tooltrail/internal/proof
        questions:
          list-mode: lax
          files: ["**/internal/history/**", "!$test"]
          deny: *upward
          allow:
            - github.com/tooltrail/tooltrail/internal/record
            - github.com/tooltrail/tooltrail/internal/call
            - github.com/tooltrail/tooltrail/internal/refusal
            - github.com/tooltrail/tooltrail/internal/ui/when
        store:
          list-mode: lax
          files: ["**/internal/store/**", "!$test"]
          deny: *upward
          allow:
            - github.com/tooltrail/tooltrail/internal/record
            - github.com/tooltrail/tooltrail/internal/call
            - github.com/tooltrail/tooltrail/internal/history
            - github.com/tooltrail/tooltrail/internal/ledger
            - github.com/tooltrail/tooltrail/internal/durable
            - github.com/tooltrail/tooltrail/internal/config
            - github.com/tooltrail/tooltrail/internal/host/places
            - github.com/tooltrail/tooltrail/internal/pace
            - github.com/tooltrail/tooltrail/internal/recent
            - github.com/tooltrail/tooltrail/internal/refusal
        upkeep:
          list-mode: lax
          files: ["**/internal/derive/**", "**/internal/erasure/**", "**/internal/backup/**", "!$test"]
          deny: *upward
          allow:
            - github.com/tooltrail/tooltrail/internal/record
            - github.com/tooltrail/tooltrail/internal/call
            - github.com/tooltrail/tooltrail/internal/proof
            - github.com/tooltrail/tooltrail/internal/ledger
            - github.com/tooltrail/tooltrail/internal/store
            - github.com/tooltrail/tooltrail/internal/derive
            - github.com/tooltrail/tooltrail/internal/config
            - github.com/tooltrail/tooltrail/internal/host/
            - github.com/tooltrail/tooltrail/internal/durable
            - github.com/tooltrail/tooltrail/internal/pace
            - github.com/tooltrail/tooltrail/internal/refusal
        before-the-store:
          files: ["**/redact/**", "**/internal/capture/**", "**/internal/client/**", "**/internal/analysis/**", "!$test"]
          deny:
            - {pkg: github.com/tooltrail/tooltrail/internal/store, desc: it runs before anything is stored}
            - {pkg: github.com/tooltrail/tooltrail/internal/history, desc: it runs before anything is stored}
            - {pkg: github.com/tooltrail/tooltrail/internal/ledger, desc: it runs before anything is stored}
        libraries:
          files: ["**/internal/**", "**/redact/**", "!$test"]
          deny:
            - {pkg: github.com/tooltrail/tooltrail/collector, desc: only the collector and the programs put the parts together}
            - {pkg: github.com/tooltrail/tooltrail/sinks, desc: only the collector and the programs put the parts together}
        sql:
          files: ["$all", "!**/internal/store/**", "!**/internal/testenv/**", "!**/bench/**", "!**/e2e/**", "!$test"]
          deny:
            - {pkg: github.com/ClickHouse, desc: all SQL is in internal/store}
  exclusions:
    presets: [std-error-handling]
formatters:
  enable: [gofmt]
issues:
  max-same-issues: 0
  max-issues-per-linter: 0
