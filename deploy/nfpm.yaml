# Read by package.sh, in a folder where it has staged usr/ and put deploy/.
name: tooltrail
arch: ${ARCH}
version: ${VERSION}
section: admin
maintainer: The tooltrail authors
license: Apache-2.0
homepage: https://github.com/tooltrail/tooltrail
description: |
  Audit trail for Claude Code
  Records every tool call of every user, without secrets, in ClickHouse and the
  journal, and proves that the record is unaltered.
umask: 0o022
depends: [systemd]
overrides:
  deb:
    depends: [systemd, libc6]
deb:
  compression: zstd
rpm:
  compression: zstd
  buildhost: localhost
scripts:
  postinstall: deploy/scripts/postinstall
  preremove: deploy/scripts/preremove
  postremove: deploy/scripts/postremove
contents:
  - src: usr
    dst: /usr
    type: tree
  - dst: /etc/tooltrail/rules.d
    type: dir
  - dst: /etc/tooltrail
    type: dir
  - src: deploy/config.yaml
    dst: /etc/tooltrail/config.yaml
    type: config|noreplace
