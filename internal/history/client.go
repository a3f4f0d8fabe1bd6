package history

import (
	"context"

	"github.com/go-json-experiment/json"

	"github.com/tooltrail/tooltrail/internal/call"
)

// A Source answers questions.
type Source interface {
	// Ask passes take each row's JSON, which is only good until take returns.
	// An error after some rows means that they are not the whole answer.
	Ask(ctx context.Context, q Question, take func(row []byte) error) (End, error)
}

// A Client asks with its user's rights. Each method makes one read, which a
// collector records. A *refusal.Error is for the asker to act on.
type Client struct{ Source }

func stream[T any](ctx context.Context, c Client, q Question, take func(T) error) (End, error) {
	return c.Ask(ctx, q, func(line []byte) error {
		var row T
		if err := json.Unmarshal(line, &row, call.Lenient); err != nil {
			return err
		}
		return take(row)
	})
}

func collect[T any](ctx context.Context, c Client, q Question) (rows []T, end End, err error) {
	end, err = stream(ctx, c, q, func(row T) error { rows = append(rows, row); return nil })
	return rows, end, err
}

// Calls returns a page of calls, by default the newest first.
func (c Client) Calls(ctx context.Context, f Filter, page Page) ([]call.Call, End, error) {
	return collect[call.Call](ctx, c, Question{Topic: OfCalls, Filter: f, Page: page})
}

// EachCall passes take any number of calls, in constant memory.
func (c Client) EachCall(ctx context.Context, f Filter, page Page, take func(call.Call) error) (End, error) {
	return stream(ctx, c, Question{Topic: OfCalls, Filter: f, Page: page}, take)
}

// Follow passes take the last few calls, oldest first, and from then on each call
// as it ends, until ctx does. It calls idle whenever it has caught up.
func (c Client) Follow(ctx context.Context, f Filter, last int, take func(call.Call) error, idle func() error) error {
	_, err := stream(ctx, c, Question{Topic: OfTail, Filter: f, Page: Page{Limit: last}}, func(row *call.Call) error {
		if row == nil {
			return idle()
		}
		return take(*row)
	})
	return err
}
