package collectortest

import (
	"crypto/rand"

	"github.com/tooltrail/tooltrail/internal/testenv/enginetest"

	"github.com/tooltrail/tooltrail/internal/store"
)

// Account returns an account with a role's grants and row policy, for an engine that cannot keep roles.
func Account(name string, role store.Role) enginetest.Account {
	account := enginetest.Account{Name: name, Password: rand.Text()}
	for _, grant := range role.Grants {
		account.Grants = append(account.Grants, "GRANT "+grant)
	}
	if role.Rows != "" {
		account.Filters = map[string]string{}
		for _, table := range role.Tables {
			account.Filters[table] = role.Rows
		}
	}
	return account
}
