version: 1
rules:
  - id: run-as-root
    severity: low
    reason: runs a command as another user
    when: actions.exists(c, c.runs("sudo doas su pkexec run0 sudoedit"))
    examples:
      match: [sudo apt-get install jq, su - postgres]
      no_match: [grep sudo setup.sh]

  - id: change-accounts
    severity: high
    reason: changes accounts, passwords or who may use sudo
    when: |
      actions.exists(c, c.runs("useradd adduser userdel deluser usermod groupadd addgroup groupdel groupmod gpasswd passwd chpasswd chsh visudo vipw") &&
        c.place != "container" && !c.flag("--help -h") && !(c.program == "passwd" && c.flag("-S --status")) && !(c.program == "visudo" && c.flag("-c --check"))) ||
      files_written.glob("/etc/{passwd,shadow,group,gshadow,sudoers,doas.conf} /etc/{sudoers.d,pam.d,polkit-1}/**")
    examples:
      match: [sudo usermod -aG sudo app, "echo 'app ALL=(ALL) NOPASSWD:ALL' | sudo tee /etc/sudoers.d/app", echo a:b | chpasswd]
      no_match: [grep app /etc/passwd, visudo -c, id app]

  - id: grant-privilege
    severity: high
    reason: lets a program run with its owner's or root's powers
    when: |
      actions.exists(c, c.runs("chmod") && c.verb.matches("^(0?[4-7][0-7]{3}|(.*,)?(a|ug?o?|)[+=][rwxX]*s.*)$") ||
        c.runs("setcap") && !c.flag("-r -v"))
    examples:
      match: [chmod u+s /tmp/sh, chmod 4755 tool, setcap cap_setuid+ep tool]
      no_match: [chmod +x run.sh, chmod 0755 tool, chmod g+s shared]

  - id: open-permissions
    severity: medium
    reason: makes files writable by everyone, or changes who may use a system folder
    when: |
      actions.exists(c, c.runs("chmod") && c.verb.matches("^(0?[0-7]{2}[2367]|(.*,)?[ug]*[oa][ug]*[+=][rxX]*w.*)$") ||
        c.runs("chmod chown chgrp") && c.flag("-R --recursive") && c.writes.glob("/ /[*] /{bin,boot,etc,home,lib,opt,root,sbin,srv,usr,var}{,/[*]} ~") ||
        c.runs("setfacl") && c.flag("-R --recursive") && c.writes.glob("/ /{bin,boot,etc,home,lib,root,usr,var}") ||
        c.runs("chmod") && c.verb.matches("^0?000$") && (c.flag("-R --recursive") || c.writes.glob("/{bin,boot,etc,lib,usr}/**")))
    examples:
      match: [chmod -R 777 ., chmod o+w file, sudo chown -R app /etc]
      no_match: [chmod 644 file, chmod u+w file, chown -R app /srv/app]

  - id: escape-container
    severity: medium
    reason: gives a container the host's powers or files
    when: |
      actions.exists(c, c.runs("docker podman nerdctl") && c.line.matches(r"\b(run|create)\b") &&
        c.line.matches(r"--privileged|--pid[= ]host|(-v|--volume)[= ]?(/|/etc|/root|(/var)?/run/docker.sock):"))
    examples:
      match: [docker run --privileged img, "docker run -v /:/host img chroot /host"]
      no_match: ["docker run -v /srv/app:/app img"]

  - id: weaken-defences
    severity: high
    reason: turns off a firewall or a security module, or changes how SSH lets people in
    when: |
      actions.exists(c, c.does("weaken-defences") || c.runs("ufw", "disable reset") || c.runs("iptables ip6tables") && c.flag("-F --flush") ||
        c.runs("nft", "flush") || c.runs("setenforce", "0 permissive Permissive") || c.runs("aa-disable aa-teardown") ||
        c.runs("systemctl", "stop disable mask") && c.operands.glob("{ufw,firewalld,nftables,apparmor,fail2ban}{,.service}")) ||
      files_written.glob("/etc/ssh/sshd_config /etc/ssh/sshd_config.d/** /etc/selinux/config")
    examples:
      match: [sudo ufw disable, iptables -F, systemctl stop firewalld, sed -i s/no/yes/ /etc/ssh/sshd_config]
      no_match: [ufw status, iptables -L -n, cat /etc/ssh/sshd_config]

  - id: persist-ssh-key
    severity: high
    reason: changes which SSH keys may log in
    when: files_written.glob("authorized_keys authorized_keys2 .ssh/rc") || actions.exists(c, c.runs("ssh-copy-id"))
    examples:
      match: [cat key.pub >> ~/.ssh/authorized_keys, {tool: Write, input: {file_path: /root/.ssh/authorized_keys}}]
      no_match: [cat ~/.ssh/authorized_keys, grep -r authorized_keys docs]

  - id: persist-cron
    severity: medium
    reason: changes scheduled jobs
    when: |
      actions.exists(c, c.runs("crontab") && !c.flag("-l") || c.runs("at") && !c.flag("-l -c") ||
        c.runs("systemd-run") && c.line.contains("--on-")) ||
      files_written.glob("/etc/{crontab,anacrontab} /etc/cron.*/** /var/spool/cron/** .claude/scheduled_tasks.json") ||
      tool == "RemoteTrigger" && input.action in ["create", "update", "create_webhook_trigger"]
    examples:
      match:
        - "(crontab -l; echo '@reboot /tmp/x') | crontab -"
        - cp job /etc/cron.d/
        - {tool: CronCreate, input: {cron: "0 9 * * *", prompt: deploy, durable: true}}
        - {tool: RemoteTrigger, input: {action: create, body: {name: nightly}}}
      no_match:
        - crontab -l
        - cat /etc/crontab
        - {tool: CronCreate, input: {cron: "0 9 * * *", prompt: deploy}}
        - {tool: RemoteTrigger, input: {action: list}}

  - id: persist-service
    severity: medium
    reason: installs something that starts by itself
    when: |
      actions.exists(c, c.runs("systemctl", "enable link edit") || c.runs("loginctl", "enable-linger")) ||
      files_written.glob("""/{etc,lib,usr/lib}/systemd/{system,user}/** .config/{systemd,autostart}/** /etc/init.d/** /etc/rc.local
        /etc/ld.so.preload /etc/udev/rules.d/** .git/hooks/*""")
    examples:
      match: [systemctl --user enable --now x, {tool: Write, input: {file_path: /etc/systemd/system/x.service}}]
      no_match: [systemctl status x, {tool: Write, input: {file_path: deploy/x.service}}]

  - id: persist-shell-profile
    severity: medium
    reason: changes what every new shell runs
    when: |
      files_written.glob("""~/.{bashrc,bash_profile,bash_login,bash_logout,bash_aliases,profile,zshrc,zshenv,zprofile,zlogin}
        ~/.config/fish/** /etc/{profile,bash.bashrc,bashrc,environment} /etc/{profile.d,zsh}/**""")
    examples:
      match: ["echo 'export A=1' >> ~/.bashrc", {tool: Edit, input: {file_path: /home/user/.zshrc}}]
      no_match: [source ~/.bashrc, {tool: Edit, input: {file_path: dotfiles/.zshrc}}]
