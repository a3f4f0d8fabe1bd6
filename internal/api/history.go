package api

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"

	"github.com/go-json-experiment/json"

	"github.com/tooltrail/tooltrail/internal/call"
	"github.com/tooltrail/tooltrail/internal/history"
	"github.com/tooltrail/tooltrail/internal/refusal"
)

// HistoryPath takes a POST of a history.Question. The answer is a JSON value a
// line, one for each row, and then an ending: a line that starts with #.
const HistoryPath = "/v1/history"

type ending struct {
	history.End
	Error string `json:"error,omitzero"`
}

// ReadQuestion reads a request's question, and checks its form.
func ReadQuestion(body io.Reader) (q history.Question, err error) {
	const mostBytes = 256 << 10
	if json.UnmarshalRead(io.LimitReader(body, mostBytes), &q, json.RejectUnknownMembers(true)) != nil {
		return q, refusal.Invalid.Errorf("the question is over %d KiB, or not one that this collector knows; if tooltrail was upgraded, restart the collector", mostBytes>>10)
	}
	return q, q.Check()
}

// WriteAnswer writes a source's answer, and ends it with what is known to be lacking. It
// returns an error only if it has written nothing; a later one goes into the ending.
func WriteAnswer(ctx context.Context, w http.ResponseWriter, source history.Source, q history.Question, lacking history.End) error {
	out, started := bufio.NewWriterSize(w, 64<<10), false
	end, err := source.Ask(ctx, q, func(row []byte) error {
		started = true
		_, _ = out.Write(row) // the writer keeps its error
		if err := out.WriteByte('\n'); err != nil || string(row) != "null" {
			return err
		}
		return errors.Join(out.Flush(), http.NewResponseController(w).Flush()) // a tail has caught up
	})
	if err != nil && !started {
		return err
	}
	last := ending{End: history.End{Next: end.Next, LagSeconds: lacking.LagSeconds, Notice: history.Notices(lacking.Notice, end.Notice)}}
	if err != nil {
		last.Error = err.Error()
	}
	text, _ := json.Marshal(last, call.Lenient)
	fmt.Fprintf(out, "#%s\n", text)
	_ = out.Flush() // a caller that left needs no error
	return nil
}

// History returns a client that asks the collector.
func (c Client) History() history.Client { return history.Client{Source: c} }

// Ask implements history.Source.
func (c Client) Ask(ctx context.Context, q history.Question, take func(row []byte) error) (history.End, error) {
	response, err := c.Do(ctx, http.MethodPost, HistoryPath, nil, q)
	if err != nil {
		return history.End{}, err
	}
	defer response.Body.Close()
	lines := bufio.NewScanner(response.Body)
	lines.Buffer(make([]byte, 64<<10), 1<<30)
	// What came before a broken connection is never taken for a line.
	lines.Split(func(data []byte, _ bool) (int, []byte, error) { return bufio.ScanLines(data, false) })
	for lines.Scan() {
		line := lines.Bytes()
		if len(line) > 0 && line[0] == '#' {
			var last ending
			if err := json.Unmarshal(line[1:], &last, call.Lenient); err != nil || last.Error == "" {
				_, _ = io.Copy(io.Discard, response.Body) // so that the connection is used again
				return last.End, err
			}
			return last.End, errors.New(last.Error)
		}
		if err := take(line); err != nil {
			return history.End{}, err
		}
	}
	if ctx.Err() != nil {
		return history.End{}, ctx.Err()
	}
	return history.End{}, brokenOff(cmp.Or(lines.Err(), io.ErrUnexpectedEOF))
}
