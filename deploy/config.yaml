# Settings of the tooltrail service. docs/configuration.md, under /usr/share/doc/tooltrail,
# lists them all. After a change: systemctl reload tooltrail (restart, for clickhouse).
#
# Every user's hook reads this file, so keep it readable, and keep secrets out of it.

# clickhouse:
#   dsn: clickhouse://web1@clickhouse.example.com:9440/tooltrail?secure=true
#   password_file: /etc/tooltrail/clickhouse-password

# journal:
#   input: false
