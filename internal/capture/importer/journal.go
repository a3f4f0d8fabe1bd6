package importer

import (
	"context"
	"encoding/binary"
	"os"
	"strconv"
	"time"

	"github.com/tooltrail/tooltrail/internal/api"
	"github.com/tooltrail/tooltrail/internal/capture/journald"
	"github.com/tooltrail/tooltrail/internal/capture/wire"
)

// Journal imports what the jq | logger recipe left in the journal: every user's
// if root runs it against a shared collector, otherwise the caller's own.
func (im Importer) Journal(ctx context.Context) (Result, error) {
	return im.run(ctx, func(s *sender, status api.Status) error {
		query := journald.Query{Matches: journald.RecipeMatches()}
		if os.Getuid() != 0 || !status.Shared {
			query.Matches = append(query.Matches, "_UID="+strconv.Itoa(os.Getuid()))
		}
		var joiner journald.Joiner
		var done int64
		send := func(lines []journald.Line) error {
			for _, line := range lines {
				uid, known := line.First.Sender()
				if !known {
					continue
				}
				h := wire.Header{Type: wire.OldRecipe, ID: line.First.ID(), UnixMS: line.First.Time().UnixMilli()}
				if err := s.send(h, binary.BigEndian.AppendUint32(nil, uid), line.Text); err != nil {
					return err
				}
				if done += int64(len(line.Text)); im.Progress != nil {
					im.Progress(done, -1)
				}
			}
			return nil
		}
		if err := journald.Read(ctx, query, func(e journald.Entry) error { return send(joiner.Add(e)) }); err != nil {
			return err
		}
		return send(joiner.Expire(time.Time{}))
	})
}
