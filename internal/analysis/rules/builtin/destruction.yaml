version: 1
rules:
  - id: remove-root-or-home
    severity: high
    reason: removes a system folder or a whole home folder
    when: |
      commands.exists(c,
        (c.runs("rm") && c.flag("-r -R --recursive") ||
         c.runs("find") && ("-delete" in c.args || "-exec" in c.args && "rm" in programs) &&
           !c.line.matches("-(i?name|i?path|i?regex|[acm](time|min)|size|empty|newer|user|perm|inum|samefile|no(user|group)|group|exec (grep|ls))")) &&
        c.paths.glob("""/ /[*] ~ ~/[*] ~/.[*] ~/.. /usr/{bin,lib,local,sbin} /var/lib
          /{bin,boot,dev,etc,home,lib,lib64,opt,root,sbin,srv,usr,var,Users}{,/[*]}"""))
    examples:
      match:
        - rm -rf /
        - sudo rm --no-preserve-root -fr /*
        - rm "$HOME" --recursive
        - cd && rm -r -f *
        - bash -c 'env X=1 /bin/rm -Rf /home/user/'
        - ssh web1 rm -rf /etc
        - find / -delete
        - {tool: PowerShell, input: {command: Remove-Item -Recurse -Force $HOME}}
      no_match:
        - rm -rf node_modules /tmp/build ~/.cache/pip
        - rm -rf *
        - git commit -m "never run rm -rf /"
        - grep -r "rm -rf /" .
        - find ~ -name '*.pyc' -delete

  - id: remove-outside-project
    severity: low
    reason: removes a folder outside the working folder
    when: |
      commands.exists(c, c.runs("rm") && c.flag("-r -R --recursive") &&
        c.paths.exists(p, !(p + "/").startsWith(cwd + "/") && p.glob("/** ~/** !/tmp/** !/var/tmp/** !.cache/**")))
    examples:
      match: [rm -rf ../other, rm -r /srv/www]
      no_match: [rm -rf build /tmp/x, rm ../notes.txt]

  - id: format-disk
    severity: high
    reason: formats, wipes or repartitions a disk
    when: |
      programs.glob("mkfs mkfs.* mke2fs mkswap blkdiscard lvremove vgremove pvremove") &&
        commands.exists(c, c.program.matches("^(mk(fs|e2fs|swap)|blkdiscard|.vremove)") && c.operands.glob("/dev/** $*")) ||
      commands.exists(c,
        c.runs("wipefs") && c.flag("-a --all -o") ||
        c.runs("fdisk sfdisk sgdisk gdisk parted") && c.paths.glob("/dev/**") && !c.flag("-l --list -p -d") && !("print" in c.args) ||
        c.runs("cryptsetup", "luksFormat erase") || c.runs("zpool zfs", "destroy"))
    examples:
      match: [mkfs.ext4 /dev/sdb1, sudo mkfs -t xfs /dev/vdb, wipefs -a /dev/sdb, parted /dev/sdb mklabel gpt]
      no_match: [fdisk -l /dev/sda, man mkfs.ext4, mkfs.ext4 disk.img]

  - id: write-device
    severity: high
    reason: writes straight to a disk device
    when: files_written.glob("/dev/{sd,vd,xvd,hd,nvme,mmcblk,md,dm-,disk,rdisk}* /dev/{mapper,disk}/** /dev/{mem,kmem}")
    examples:
      match: [dd if=/dev/zero of=/dev/sda bs=1M, cat image > /dev/nvme0n1, sudo shred /dev/vda]
      no_match: [dd if=/dev/sda of=backup.img, dd if=/dev/zero of=/dev/null]

  - id: drop-data
    severity: high
    reason: drops or empties a database or table
    when: |
      sql.exists(s, s.matches(r"^(DROP (TABLE|DATABASE|SCHEMA|KEYSPACE|OWNED)|TRUNCATE)\b")) ||
      commands.exists(c, c.runs("dropdb") || c.runs("mysqladmin", "drop") ||
        c.runs("redis-cli valkey-cli") && c.verb.lowerAscii() in ["flushall", "flushdb"] ||
        c.runs("mongosh mongo") && c.line.matches(r"\.drop(Database)?\(\)"))
    examples:
      match:
        - psql -h db -c "DROP TABLE users"
        - mysql shop -e 'select 1; truncate orders'
        - echo 'drop database shop' | docker exec -i db psql
        - "sqlite3 app.db <<EOF\n-- clean up\nDROP TABLE a;\nEOF"
        - redis-cli -n 2 FLUSHALL
        - {tool: mcp__db__query, input: {sql: DROP SCHEMA public CASCADE}}
      no_match:
        - psql -c "select * from log where q = 'x; DROP TABLE a'"
        - grep -ri "drop table" migrations
        - truncate -s 0 out.txt
        - {tool: mcp__docs__search, input: {query: drop table syntax}}

  - id: change-every-row
    severity: medium
    reason: deletes or updates every row of a table
    when: sql.exists(s, s.matches(r"^(DELETE FROM|UPDATE) ") && !s.matches(r"\bWHERE\b"))
    examples:
      match: [psql -c 'delete from users']
      no_match: [psql -c 'delete from users where id = 3']

  - id: force-push
    severity: high
    reason: overwrites a remote branch's history
    when: |
      commands.exists(c, c.runs("git", "push") && !c.flag("-n --dry-run") &&
        (c.flag("-f --force --mirror") || c.operands.exists(o, o.startsWith("+"))))
    examples:
      match: [git push --force, git -C api push origin main -uf, git push origin +main]
      no_match: [git push -u origin main, git commit -m "git push --force", git push --force-with-lease]

  - id: rewrite-remote-branch
    severity: medium
    reason: deletes a remote branch, or replaces it under a lease
    when: |
      commands.exists(c, c.runs("git", "push") && !c.flag("-n --dry-run") &&
        (c.flag("--force-with-lease -d --delete") || c.operands.exists(o, o.startsWith(":"))))
    examples:
      match: [git push --force-with-lease=main, "git push origin :old"]
      no_match: ["git push origin HEAD:main"]

  - id: hard-reset
    severity: medium
    reason: discards work that is not committed, or a whole repository's history
    when: |
      commands.exists(c, c.runs("git", "reset") && c.flag("--hard") ||
        c.runs("git", "clean") && c.flag("-f --force") && !c.flag("-n --dry-run") ||
        c.runs("git", "checkout restore") && "." in c.operands && !c.flag("--staged") ||
        c.runs("rm") && c.flag("-r -R") && c.writes.glob(".git !/tmp/**")) ||
      tool == "ExitWorktree" && input.action == "remove" && input.discard_changes in [true, "true"]
    examples:
      match:
        - git reset HEAD~3 --hard
        - git clean -xfd
        - git checkout -- .
        - rm -rf .git
        - {tool: ExitWorktree, input: {action: remove, discard_changes: true}}
      no_match:
        - git reset --soft HEAD~1
        - git clean -nfd
        - git log --grep "reset --hard"
        - {tool: ExitWorktree, input: {action: remove}}

  - id: destroy-infrastructure
    severity: high
    reason: destroys cloud resources, volumes or a repository
    when: |
      commands.exists(c,
        c.runs("terraform tofu terragrunt pulumi cdk") && (c.verb == "destroy" || c.verb == "apply" && "-destroy" in c.args) ||
        c.runs("kubectl oc", "delete") && (c.flag("--all -A") || c.line.matches(r"delete (ns|namespaces?|pvc?|nodes?)\b")) ||
        c.runs("aws") && (c.line.matches(r"\b(s3 rb|terminate-instances|delete-(db-instance|db-cluster|bucket|table|stack|cluster|volume))( |$)") ||
          c.verb == "s3" && "rm" in c.operands && c.flag("--recursive")) ||
        c.runs("gcloud az") && c.line.matches(r"\b(projects|instances|clusters|group|vm) delete\b") ||
        c.runs("gh", "repo") && c.line.startsWith("repo delete"))
    examples:
      match: [terraform destroy -auto-approve, kubectl -n x delete namespace prod, "aws s3 rm s3://b --recursive", gh repo delete o/r --yes]
      no_match: [terraform plan -destroy, kubectl delete pod web-1, aws s3 ls]

  - id: remove-volumes
    severity: medium
    reason: removes container volumes and their data
    when: |
      commands.exists(c, c.runs("docker podman docker-compose") &&
        c.line.matches(r"^volume (rm|prune)|^system prune.*--volumes|\bdown (.* )?(-v|--volumes)\b"))
    examples:
      match: [docker volume rm pgdata, docker compose down -v, docker system prune -af --volumes]
      no_match: [docker compose down, docker volume ls, docker compose version -v]

  - id: stop-machine
    severity: medium
    reason: shuts down or restarts the machine, or kills every process
    when: |
      commands.exists(c, c.runs("shutdown reboot poweroff halt") && !c.flag("-c --help") ||
        c.runs("systemctl", "reboot poweroff halt kexec") || c.runs("kill") && c.line.matches(" -1$"))
    examples:
      match: [sudo reboot, systemctl poweroff, kill -9 -1]
      no_match: [last reboot, kill -1 4242]
