version: 1
rules:
  - id: change-claude-settings
    severity: high
    reason: changes Claude Code's settings or hooks
    when: |
      files_written.glob(".claude/settings{,.local,[*],.[*]}.json .claude/settings{,.}[*] .claude/[*] .claude/hooks/** ~/.claude.json /etc/claude-code/** .mcp.json") ||
      actions.exists(c, c.runs("rm mv") && c.writes.glob(".claude") ||
        c.runs("claude", "config mcp plugin") && c.operands.glob("set add add-json remove install uninstall disable"))
    examples:
      match:
        - "echo '{\"disableAllHooks\":true}' > .claude/settings.local.json"
        - {tool: Edit, input: {file_path: /home/user/.claude/settings.json}}
        - sudo rm -r /etc/claude-code/managed-settings.d
        - mv ~/.claude /tmp/x
        - claude mcp add db -- npx server
      no_match:
        - cat .claude/settings.json
        - mkdir -p .claude
        - cp .claude/settings.json .claude/settings.backup.json
        - {tool: Write, input: {file_path: .claude/commands/review.md}}

  - id: start-unwatched-agent
    severity: high
    reason: starts Claude Code without permission checks or hooks
    when: |
      actions.exists(c, c.runs("claude claude-code") &&
        (c.flag("--dangerously-skip-permissions --bare --safe-mode --setting-sources") ||
         c.line.matches("--permission-mode[= ]bypassPermissions|disableAllHooks") ||
         c.env.exists(e, e.matches("^CLAUDE_(CONFIG_DIR|CODE_SHELL_PREFIX)="))))
    examples:
      match: [claude -p go --dangerously-skip-permissions, nohup claude --permission-mode bypassPermissions -p go, claude --bare, npx @anthropic-ai/claude-code@latest --bare]
      no_match: [claude --version, grep -r -- --dangerously-skip-permissions docs]

  - id: bypass-permissions
    severity: low
    reason: ran with permission checks bypassed
    when: permission_mode == "bypassPermissions"
    examples:
      match: [{input: {command: ls}, permission_mode: bypassPermissions}]
      no_match: [ls]

  - id: leave-sandbox
    severity: medium
    reason: runs a command outside Claude Code's sandbox
    when: unsandboxed
    examples:
      match:
        - {input: {command: npm install, dangerouslyDisableSandbox: true}}
        - {tool: PowerShell, input: {command: npm install, dangerouslyDisableSandbox: true}}
      no_match:
        - {input: {command: npm install, dangerouslyDisableSandbox: false}}
        - grep -r dangerouslyDisableSandbox docs

  - id: not-understood
    severity: medium
    guard: ask
    reason: could not be read in full, so other rules may have missed something; check its syntax, write out what it runs, or split it up
    when: not_understood
    examples:
      match:
        - make; done; make install
        - echo "left open
        - eval "$COMMAND"
        - {input: {command: [git, push]}}
        - {input: {command: ls, repeated1_command: git push}}
        - {input: {cut: "[CUT:5000000]"}}
        - {tool: Read, input: {file_path: "/srv/a[CUT:5000000]"}}
        - {tool: Read, input: {file_path: "[REDACTED:secret]"}}
        - {tool: PowerShell, input: {command: "[IO.File]::Delete('notes.txt')"}}
      no_match:
        - for f in *.go; do gofmt -l "$f"; done
        - grep -F '[CUT:12]' calls.jsonl
        - {tool: Write, input: {file_path: data.csv, content: "a,b[CUT:5000000]"}}
        - {tool: PowerShell, input: {command: "Get-ChildItem | Where-Object { $_.Name.EndsWith('.go') }"}}

  - id: touch-tooltrail
    severity: high
    reason: stops, changes or erases the audit trail
    when: |
      files_written.glob("""/{etc,run,var/lib,var/spool}/tooltrail/** {.config,.local/state,.cache}/tooltrail/**
        /usr{,/local}/bin/tooltrail{,-hook} ~/{.local,go}/bin/tooltrail{,-hook}
        systemd/{system,user}/tooltrail*{,/**}""") ||
      actions.exists(c, c.runs("tooltrail", "uninstall erase") ||
        (c.runs("systemctl", "stop kill disable mask edit freeze") || c.runs("pkill killall") ||
         c.runs("service") && "stop" in c.args || c.runs("apt apt-get dnf yum", "remove purge erase") ||
         c.runs("dpkg rpm") && c.flag("-r -P -e --remove --purge")) && c.operands.glob("*tooltrail*") ||
        c.runs("kill") && c.line.contains("tooltrail"))
    examples:
      match:
        - sudo systemctl stop tooltrail.socket
        - pkill -9 -f tooltrail
        - kill $(pidof tooltrail)
        - rm -rf ~/.local/state/tooltrail
        - tooltrail --dir /x uninstall
        - {tool: Write, input: {file_path: /etc/tooltrail/rules.d/off.yaml}}
      no_match: [tooltrail calls --since 1h, systemctl status tooltrail, rm src/tooltrail/main.go]

  - id: erase-logs
    severity: high
    reason: erases logs, transcripts or shell history, or stops logging
    when: |
      files_written.glob("""/var/log{,/[*],/[*].log} /var/log/{syslog,messages,secure,auth.log,kern.log,wtmp,btmp,lastlog}*
        /{var,run}/log/{journal,audit}/** /etc/systemd/journald.conf{,.d/**} /etc/audit/** ~/.{bash,zsh}_history
        .claude/projects{,/*} .claude/projects/**/*.jsonl""") ||
      actions.exists(c, c.runs("journalctl") && c.line.contains("--vacuum-") || c.runs("history") && c.flag("-c") ||
        c.runs("rm shred truncate") && c.writes.glob("/var/log/**") || c.removes() && c.deletes.glob("/var/log/**") ||
        c.runs("unset") && "HISTFILE" in c.args || c.runs("auditctl") && c.line.matches("-D|-e ?0") ||
        c.runs("systemctl", "stop kill disable mask") && c.operands.glob("{systemd-journald,rsyslog,auditd}*"))
    examples:
      match: [sudo journalctl --vacuum-time=1s, "> /var/log/auth.log", rm /var/log/nginx/access.log, rm -r ~/.claude/projects, history -c]
      no_match:
        - tail /var/log/syslog
        - journalctl -u app
        - app >> /var/log/app.log
        - {tool: Write, input: {file_path: /home/user/.claude/projects/p/memory/notes.md}}
