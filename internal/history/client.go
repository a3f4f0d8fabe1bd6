package history

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"

	"github.com/ClickHouse/clickhouse-go/v2/lib/driver"
	"github.com/go-json-experiment/json"

	"github.com/tooltrail/tooltrail/internal/api"
)

// A Client asks with its user's rights. Each method makes one read, which a
// collector records. An *api.Error with a status under 500 is the asker's mistake.
type Client struct{ api.Client }

// ask passes take each row's JSON, which is only good until take returns.
func (c Client) ask(ctx context.Context, q Question, take func(row []byte) error) (End, error) {
	response, err := c.Do(ctx, http.MethodPost, Path, nil, q)
	if err != nil {
		return End{}, err
	}
	defer response.Body.Close()
	lines := bufio.NewScanner(response.Body)
	lines.Buffer(make([]byte, 64<<10), 1<<30)
	lines.Split(wholeLines)
	for lines.Scan() {
		line := lines.Bytes()
		if len(line) > 0 && line[0] == '#' {
			var last ending
			if err := json.Unmarshal(line[1:], &last, Lenient); err != nil || last.Error == "" {
				_, _ = io.Copy(io.Discard, response.Body) // so that the connection is used again
				return last.End, err
			}
			return last.End, errors.New(last.Error)
		}
		if err := take(line); err != nil {
			return End{}, err
		}
	}
	if ctx.Err() != nil {
		return End{}, ctx.Err()
	}
	return End{}, fmt.Errorf("the answer broke off, so it is not complete; the collector may have stopped: %w", cmp.Or(lines.Err(), io.ErrUnexpectedEOF))
}

// wholeLines never takes what came before a broken connection for a line.
func wholeLines(data []byte, _ bool) (int, []byte, error) { return bufio.ScanLines(data, false) }

func stream[T any](ctx context.Context, c Client, q Question, take func(T) error) (End, error) {
	return c.ask(ctx, q, func(line []byte) error {
		var row T
		if err := json.Unmarshal(line, &row, Lenient); err != nil {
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
func (c Client) Calls(ctx context.Context, f Filter, page Page) ([]Call, End, error) {
	return collect[Call](ctx, c, Question{Topic: topicCalls, Filter: f, Page: page})
}

// EachCall passes take any number of calls, in constant memory.
func (c Client) EachCall(ctx context.Context, f Filter, page Page, take func(Call) error) (End, error) {
	return stream(ctx, c, Question{Topic: topicCalls, Filter: f, Page: page}, take)
}

// Fleet returns a client that reads a ClickHouse server with conn's own rights.
func Fleet(conn driver.Conn) Client {
	return Client{api.Client{Transport: inProcess{&Store{Conn: conn, Reader: conn}}}}
}

// inProcess answers requests from a store, with no socket between.
type inProcess struct{ *Store }

func (p inProcess) RoundTrip(r *http.Request) (*http.Response, error) {
	if r.URL.Path != Path {
		return nil, errors.New("this needs a collector, so it cannot be done with --dsn")
	}
	q, err := ReadQuestion(r.Body)
	if err != nil {
		return nil, err
	}
	body, w := io.Pipe()
	go func() { w.CloseWithError(p.Answer(r.Context(), piped{w}, q, 0)) }()
	buffered := bufio.NewReader(body)
	if _, err := buffered.Peek(1); err != nil {
		return nil, err
	}
	return &http.Response{StatusCode: http.StatusOK, Body: struct {
		io.Reader
		io.Closer
	}{buffered, body}}, nil
}

type piped struct{ io.Writer }

func (piped) Header() http.Header { return http.Header{} }
func (piped) WriteHeader(int)     {}
func (piped) Flush()              {}
