package doctor

import (
	"context"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/coreos/go-systemd/v22/journal"

	"github.com/tooltrail/tooltrail/internal/capture/journald"
	"github.com/tooltrail/tooltrail/internal/host/identity"
)

// checkRecipe names, for root, the users whose jq | logger hook has lately written to the journal.
func (e *exam) checkRecipe(ctx context.Context) {
	if os.Geteuid() != 0 || !journal.Enabled() {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, 5*patience)
	defer cancel()
	last := map[uint32]time.Time{}
	err := journald.Read(ctx, journald.Query{Matches: journald.RecipeMatches(), Since: time.Now().Add(-recently)}, func(entry journald.Entry) error {
		if uid, known := entry.Sender(); known && strings.HasPrefix(entry.Message, "{") {
			last[uid] = entry.Time()
		}
		return nil
	})
	for _, uid := range slices.Sorted(maps.Keys(last)) {
		e.warn("settings", "old-recipe", fmt.Sprintf("a jq | logger hook of %s wrote to the journal as late as %s; such a hook stores secrets in clear",
			identity.Name(uid), last[uid].Format(time.DateTime)),
			"have it taken out of that user's Claude Code settings; 'sudo tooltrail import --journal' brings in what it wrote")
	}
	if err != nil {
		e.warn("settings", "journal-unread", fmt.Sprintf("cannot tell who still has a jq | logger hook: %v", err), "see: journalctl -t claude-code _TRANSPORT=syslog")
	}
}
