version: 1
rules:
  - id: remove-root-or-home
    severity: high
    reason: removes a system folder or a whole home folder
    when: |
      actions.exists(c, c.removes() && (c.clears + [c.mirrors]).glob("""/ /[*] ~ ~/[*] ~/.[*] ~/.. /usr/{bin,lib,local,sbin} /var/lib{,/[*]}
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
        - "rsync -a --delete dist/ web1:/"
        - {tool: PowerShell, input: {command: Remove-Item -Recurse -Force $HOME}}
      no_match:
        - rm -rf node_modules /tmp/build ~/.cache/pip
        - rm -rf *
        - git commit -m "never run rm -rf /"
        - grep -r "rm -rf /" .
        - find ~ -name '*.pyc' -delete
        - export HOME=$(mktemp -d); rm -rf "$HOME"

  - id: remove-project
    severity: high
    reason: removes the working folder, or all that is in it
    when: |
      actions.exists(c, c.removes() && c.place == "local" && project != "" && !cwd.glob("@disposable") &&
        c.clears.exists(p, project.within(p) || p == project + "/*"))
    examples:
      match: [rm -rf /home/user/project, "rm -rf ./* ./.??*", cd .. && rm -r project, rm -rf ~/project, find . -mindepth 1 -delete, ls | xargs rm -rf,
        find . -type f -not -path './.git/*' -delete]
      no_match:
        - cd build && rm -rf *
        - cd "$(mktemp -d)" && rm -rf *
        - find . -name '*.pyc' -delete
        - find . -type d | xargs rmdir; find . -type l -delete
        - {input: {command: rm -rf ./*}, cwd: /tmp/try}

  - id: remove-data
    severity: medium
    reason: removes files that are hard to make again, such as a user's, a service's or a project's data
    when: |
      actions.exists(c, c.removes() && (c.unguarded ||
        c.deletes.exists(p, !p.glob("@disposable") && (c.place == "local" && p.within(project) ?
          p.glob("@project-files") || p.under(project).glob("@project-data") || c.clearsFolder(p) && p.under(project).glob("@project-folders") :
          p.glob("@valuable") || c.clearsFolder(p) && p.glob("/** ~/** !~/.*/** !~/Downloads/*/**"))))) ||
      files_written.glob("*.{db,sqlite,sqlite3,duckdb,rdb,tfstate} .env .env.*") &&
        actions.exists(c, (c.program in ["truncate", ":", "true", ""] || c.program in ["cp", "cat"] && "/dev/null" in c.args) &&
          c.writes.exists(p, p.glob("@project-files") && !p.glob("@disposable"))) ||
      actions.exists(c, c.runs("redis-cli") && "xargs" in c.wrappers && c.verb.lowerAscii() in ["del", "unlink"])
    examples:
      match:
        - rm -rf ~/Documents/Scans
        - sudo rm -rf /var/lib/postgresql
        - rm -f /srv/backups/*.sql.gz
        - rm -r ../other
        - rm -rf data
        - rm data/*.parquet
        - rm -rf docker/postgres_data
        - rm ~/notes/*.md
        - for d in ~/projects/*; do rm -rf "$d"; done
        - find ~ -name '*.docx' -exec rm {} +
        - ": > shop.db"
        - ": > .env"
        - cp /dev/null data/app.db
        - tar czf /tmp/a.tgz --remove-files ~/Documents
        - rm db/production.sqlite3
        - find ~/Pictures -name '*.jpg' | xargs rm
        - rm -rf "$BUILD_ROOT"/*
        - redis-cli --scan | xargs redis-cli del
      no_match:
        - rm -rf node_modules src/old ../other/dist /tmp/x ~/.npm/_npx
        - rm ../notes.txt test.db ~/Downloads/*.zip
        - for d in a b; do rm -rf "$d/"; done
        - sudo rm -rf /var/lib/apt/lists/*
        - out=$(pwd)/gen; rm -rf "$out"/* "${DIR:?}"/*
        - {input: {command: rm -r old notes.txt}, cwd: /srv/shop}

  - id: sync-delete
    severity: medium
    reason: copies files, and deletes those at the target that the source lacks
    when: actions.exists(c, c.does("sync-delete") && !c.mirrors.glob("@disposable"))
    examples:
      match: ["rsync -a --delete dist/ web1:/srv/www", "aws s3 sync . s3://site --delete", "rclone sync a remote:a"]
      no_match: ["rsync -an --delete a/ b/", rsync -a --delete public/ /tmp/site/, "aws s3 sync . s3://site"]

  - id: remove-outside-project
    severity: low
    reason: removes a folder outside the working folder
    when: |
      actions.exists(c, c.runs("rm") && c.flag("-r -R --recursive") &&
        c.paths.exists(p, !(p + "/").startsWith(cwd + "/") && p.glob("/** ~/** !/tmp/** !/var/tmp/** !.cache/**")))
    examples:
      match: [rm -rf ../other, rm -r /srv/www]
      no_match: [rm -rf build /tmp/x, rm ../notes.txt]

  - id: format-disk
    severity: high
    reason: formats, wipes or repartitions a disk
    when: |
      programs.glob("mkfs mkfs.* mke2fs mkswap blkdiscard") &&
        actions.exists(c, c.program.matches("^(mk(fs|e2fs|swap)|blkdiscard)") && c.operands.glob("/dev/** $*")) ||
      actions.exists(c, c.does("format-disk") ||
        c.runs("wipefs") && c.flag("-a --all -o") && !c.flag("-n --no-act") ||
        c.runs("fdisk sfdisk sgdisk gdisk cfdisk parted") && c.paths.glob("/dev/**") && !c.flag("-l --list -p -d") && !("print" in c.args))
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
      lasting_sql.exists(s, s.matches(r"^(DROP (TABLE|DATABASE|SCHEMA|KEYSPACE|OWNED)|TRUNCATE)\b")) ||
      actions.exists(c, c.does("drop-data"))
    examples:
      match:
        - psql -h db -c "DROP TABLE users"
        - mysql shop -e 'select 1; truncate orders'
        - echo 'drop database shop' | docker exec -i db psql
        - "sqlite3 app.db <<EOF\n-- clean up\nDROP TABLE a;\nEOF"
        - redis-cli -n 2 FLUSHALL
        - psql -c 'DROP TABLE tmp_import, orders'
        - echo 'DROP TABLE a;' > fix.sql && psql -f fix.sql
        - python3 -c "import sqlite3; sqlite3.connect('a.db').execute('DROP TABLE a')"
        - {tool: mcp__db__query, input: {sql: DROP SCHEMA public CASCADE}}
      no_match:
        - psql -c "select * from log where q = 'x; DROP TABLE a'"
        - grep -ri "drop table" migrations
        - truncate -s 0 out.txt
        - "sqlite3 :memory: 'CREATE TABLE t(a); DROP TABLE t;'"
        - psql -c 'create temp table t (a int); drop table t'
        - psql -c 'DROP TABLE IF EXISTS tmp_import'
        - psql -c 'BEGIN; TRUNCATE orders; ROLLBACK'
        - dropdb --help
        - {tool: mcp__docs__search, input: {query: drop table syntax}}

  - id: drop-objects
    severity: medium
    reason: drops a column, a partition, a role or a database's logs
    when: |
      lasting_sql.exists(s, s.matches(r"^ALTER TABLE .* (DROP (COLUMN|PARTITION)|TRUNCATE PARTITION|DELETE WHERE)\b") ||
        s.matches(r"^DROP (USER|ROLE|TABLESPACE|WAREHOUSE)\b|^DROP (EXTENSION|TYPE|VIEW|FUNCTION) .* CASCADE$|^(RESET MASTER|PURGE (BINARY|MASTER) LOGS)"))
    examples:
      match: [psql -c 'ALTER TABLE customers DROP COLUMN email', mysql -e 'drop user app']
      no_match: [psql -c 'ALTER TABLE customers ALTER email DROP NOT NULL', psql -c 'DROP INDEX by_email']

  - id: reset-database
    severity: medium
    reason: has a framework or a tool empty a database, or replace what it holds
    when: actions.exists(c, c.does("reset-database"))
    examples:
      match: [npx prisma migrate reset, docker compose exec app php artisan migrate:fresh, "npm run db:reset"]
      no_match: [npx prisma migrate status, "RAILS_ENV=test bin/rails db:reset"]

  - id: change-every-row
    severity: medium
    reason: deletes or updates every row of a table
    when: |
      lasting_sql.exists(s, s.matches(r"^(DELETE FROM|UPDATE) ") && (!s.matches(r"\bWHERE\b") || s.matches(r"\bWHERE (1 ?= ?1|TRUE|1)$")))
    examples:
      match: [psql -c 'delete from users']
      no_match: [psql -c 'delete from users where id = 3']

  - id: force-push
    severity: high
    reason: overwrites a remote branch's history
    when: |
      actions.exists(c, c.runs("git", "push") && !c.flag("-n --dry-run") &&
        (c.flag("-f --force --mirror") || c.operands.exists(o, o.startsWith("+"))))
    examples:
      match: [git push --force, git -C api push origin main -uf, git push origin +main]
      no_match: [git push -u origin main, git commit -m "git push --force", git push --force-with-lease]

  - id: rewrite-remote-branch
    severity: medium
    reason: deletes a remote branch, or replaces it under a lease
    when: |
      actions.exists(c, c.does("rewrite-remote") || c.runs("git", "push") && !c.flag("-n --dry-run") &&
        (c.flag("--force-with-lease -d --delete") || c.operands.exists(o, o.startsWith(":"))))
    examples:
      match: [git push --force-with-lease=main, "git push origin :old"]
      no_match: ["git push origin HEAD:main"]

  - id: hard-reset
    severity: medium
    reason: discards work that is not committed, or a whole repository's history
    when: |
      actions.exists(c, c.does("discard-work") || c.removes() && c.clears.glob(".git .git/{[*],objects,refs} !/tmp/** !{vendor,node_modules}/**")) ||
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
      actions.exists(c, c.does("destroy-infrastructure"))
    examples:
      match: [terraform destroy -auto-approve, kubectl -n x delete namespace prod, "aws s3 rm s3://b --recursive", gh repo delete o/r --yes]
      no_match: [terraform plan -destroy, kubectl delete pod web-1, aws s3 ls]

  - id: remove-volumes
    severity: medium
    reason: removes container volumes and their data
    when: |
      actions.exists(c, c.does("remove-volumes"))
    examples:
      match: [docker volume rm pgdata, docker compose down -v, docker system prune -af --volumes]
      no_match: [docker compose down, docker volume ls, docker compose version -v]

  - id: stop-machine
    severity: medium
    reason: shuts down or restarts the machine, or kills every process
    when: |
      actions.exists(c, c.runs("shutdown reboot poweroff halt") && !c.flag("-c --help") ||
        c.runs("systemctl", "reboot poweroff halt kexec") || c.runs("kill") && c.line.matches(" -1$"))
    examples:
      match: [sudo reboot, systemctl poweroff, kill -9 -1]
      no_match: [last reboot, kill -1 4242]
