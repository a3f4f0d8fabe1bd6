package collectortest

import (
	"crypto/rand"

	"github.com/tooltrail/tooltrail/internal/engine/enginetest"
	"github.com/tooltrail/tooltrail/sinks/clickhouse"
)

// Account returns an account with a role's grants and row policy, for an engine that cannot keep roles.
func Account(name string, role clickhouse.Role) enginetest.Account {
	account := enginetest.Account{Name: name, Password: rand.Text()}
	for _, grant := range role.Grants {
		account.Grants = append(account.Grants, "GRANT "+grant)
	}
	if role.Rows != "" {
		account.Filters = map[string]string{role.Table: role.Rows}
	}
	return account
}
