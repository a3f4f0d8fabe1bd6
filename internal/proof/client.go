package proof

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/tooltrail/tooltrail/internal/api"
)

// A Client asks a collector for proofs. All but Key are for auditors.
type Client struct{ api.Client }

// Integrity is what a collector knows without reading the store.
type Integrity struct {
	Checkpoint   Checkpoint `json:"checkpoint"`             // the latest
	Verified     *Report    `json:"verified,omitzero"`      // the last verification, if there has been one
	PublishError string     `json:"publish_error,omitzero"` // why the latest has not left the host
}

// An Update is one line of the answer to POST /v1/verify. The last has a report or an error.
type Update struct {
	Done   uint64  `json:"done,omitzero"`
	Total  uint64  `json:"total,omitzero"`
	Report *Report `json:"report,omitzero"`
	Error  string  `json:"error,omitzero"`
}

// Key returns the collector's public key.
func (c Client) Key(ctx context.Context) (key string, err error) {
	err = c.Get(ctx, "/v1/key", nil, &key)
	return key, err
}

// Integrity returns the latest checkpoint and the last verification. It is cheap.
func (c Client) Integrity(ctx context.Context) (i Integrity, err error) {
	err = c.Get(ctx, "/v1/integrity", nil, &i)
	return i, err
}

// Checkpoint has the collector sign all that it holds now.
func (c Client) Checkpoint(ctx context.Context) (fresh Checkpoint, err error) {
	err = c.Post(ctx, "/v1/checkpoint", nil, &fresh)
	return fresh, err
}

// Verify has the collector verify its host's logs. progress may be nil.
func (c Client) Verify(ctx context.Context, request Request, progress func(done, total uint64)) (*Report, error) {
	response, err := c.Do(ctx, http.MethodPost, "/v1/verify", nil, request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	for lines := jsontext.NewDecoder(response.Body); ; {
		var update Update
		switch err := json.UnmarshalDecode(lines, &update); {
		case err != nil:
			return nil, fmt.Errorf("the collector stopped before the verification ended: %w", err)
		case update.Error != "":
			return nil, errors.New(update.Error)
		case update.Report != nil:
			return update.Report, nil
		case progress != nil:
			progress(update.Done, update.Total)
		}
	}
}

// ErrorTrailer is the HTTP trailer that says why a download is not whole.
const ErrorTrailer = "Tooltrail-Error"

// Download copies the answer to POST /v1/evidence or /v1/backup to out.
func (c Client) Download(ctx context.Context, path string, request any, out io.Writer) error {
	response, err := c.Do(ctx, http.MethodPost, path, nil, request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if _, err := io.Copy(out, response.Body); err != nil {
		return err
	}
	if failure := response.Trailer.Get(ErrorTrailer); failure != "" {
		return errors.New(failure)
	}
	return nil
}
