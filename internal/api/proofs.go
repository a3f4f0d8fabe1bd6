package api

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/tooltrail/tooltrail/internal/erasure"
	"github.com/tooltrail/tooltrail/internal/proof"
	"github.com/tooltrail/tooltrail/internal/refusal"
)

// Integrity is what a collector knows without reading the store.
type Integrity struct {
	Checkpoint   proof.Checkpoint `json:"checkpoint"`             // the latest
	Verified     *proof.Report    `json:"verified,omitzero"`      // the last verification, if there has been one
	PublishError string           `json:"publish_error,omitzero"` // why the latest has not left the host
}

// An Update is one line of the answer to POST /v1/verify. The last has a report or an error.
type Update struct {
	Done   uint64        `json:"done,omitzero"`
	Total  uint64        `json:"total,omitzero"`
	Report *proof.Report `json:"report,omitzero"`
	Error  string        `json:"error,omitzero"`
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
func (c Client) Checkpoint(ctx context.Context) (fresh proof.Checkpoint, err error) {
	err = c.Post(ctx, "/v1/checkpoint", nil, &fresh)
	return fresh, err
}

// Verify has the collector verify its host's logs. progress may be nil.
func (c Client) Verify(ctx context.Context, request VerifyRequest, progress func(done, total uint64)) (*proof.Report, error) {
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
		return brokenOff(err)
	}
	if failure := response.Trailer.Get(ErrorTrailer); failure != "" {
		return errors.New(failure)
	}
	return nil
}

// A VerifyRequest is the body of POST /v1/verify.
type VerifyRequest struct {
	proof.Request
	Rebuild bool `json:"rebuild,omitzero"` // first make the derived tables anew; for admins
	Account
}

// An Account is one of the collector's own server that may alter rows, for one request.
type Account struct {
	DSN      string `json:"dsn,omitzero"`
	Password string `json:"password,omitzero"`
}

// A RemovalRequest is the body of POST /v1/erase, which answers with an erasure.Result,
// of POST /v1/holds, which answers with an erasure.Hold, and of POST /v1/expire.
type RemovalRequest struct {
	erasure.Subject
	Reason  string `json:"reason"`
	Preview bool   `json:"preview,omitzero"`
	Hold    string `json:"hold,omitzero"` // to release
	Host    string `json:"host,omitzero"` // another host of the fleet, which has stopped
	Account
}

// Stream sends a long answer. A failure after its first byte goes into a trailer.
func Stream(w http.ResponseWriter, write func(io.Writer) error) error {
	w.Header().Set("Trailer", ErrorTrailer)
	if err := write(w); errors.Is(err, proof.ErrNoRecords) {
		return refusal.NotFound.Errorf("%v", err)
	} else if err != nil {
		w.Header().Set(ErrorTrailer, strings.Join(strings.Fields(err.Error()), " "))
	}
	return nil
}
