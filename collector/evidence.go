package collector

import (
	"errors"
	"io"
	"net/http"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/tooltrail/tooltrail/internal/api"
	"github.com/tooltrail/tooltrail/internal/erasure"
	"github.com/tooltrail/tooltrail/internal/event"
	"github.com/tooltrail/tooltrail/internal/history"
	"github.com/tooltrail/tooltrail/internal/proof"
)

// stream sends a long answer. A failure after its first byte goes into a trailer.
func stream(w http.ResponseWriter, write func(io.Writer) error) error {
	w.Header().Set("Trailer", proof.ErrorTrailer)
	if err := write(w); errors.Is(err, proof.ErrNoRecords) {
		return api.Errorf(http.StatusNotFound, "%v", err)
	} else if err != nil {
		w.Header().Set(proof.ErrorTrailer, strings.Join(strings.Fields(err.Error()), " "))
	}
	return nil
}

func (c *Collector) evidence(w http.ResponseWriter, r *http.Request, caller api.Caller) error {
	var subject erasure.Subject
	if err := readRequest(w, r, &subject); err != nil {
		return err
	}
	selection, where, args, err := c.resolve(r.Context(), subject, caller)
	if err != nil {
		return err
	}
	if !caller.Auditor {
		if selection.UID != nil && *selection.UID != caller.UID {
			return api.Errorf(http.StatusForbidden, "you may export only your own records")
		}
		selection.UID = &caller.UID
	}
	selection.Session = event.Head(c.pipeline.Load().Redactor.Name(selection.Session), event.MaxName) // as typed, if it names none
	export := proof.Export{Of: selection.String(), Where: where, Args: args, Signer: c.checkpoints.signer}
	detail, _ := json.Marshal(map[string][]string{"of": {export.Of}}) // it is ASCII
	if err := c.recordRead(caller, history.ReadNote{Topic: "evidence", Auditor: caller.Auditor, Since: subject.Since, Until: subject.Until}, detail); err != nil {
		return err
	}
	if export.Latest, err = c.signStored(r.Context()); err != nil {
		return err
	}
	_, export.Tree = c.ledger.Tree()
	conns, err := c.conns(r.Context())
	if err != nil {
		return err
	}
	return stream(w, func(out io.Writer) error { return proof.WriteEvidence(r.Context(), conns.Own, out, export) })
}
