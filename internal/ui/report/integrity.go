package report

import (
	"context"
	"slices"

	"github.com/tooltrail/tooltrail/internal/api"
	"github.com/tooltrail/tooltrail/internal/proof"
)

// Integrity says whether the record has been shown to be unaltered.
type Integrity struct {
	Verified     *proof.Report     `json:"verified,omitzero"`
	Fresh        bool              `json:"fresh"` // the verification was made for this report
	Checkpoint   *proof.Checkpoint `json:"checkpoint,omitzero"`
	PublishError string            `json:"publish_error,omitzero"`
	Why          string            `json:"why,omitzero"` // there is no verification
}

// Integrity returns the collector's latest checkpoint and its last verification.
// What cannot be had is explained, so that it never costs the reader the rest.
func (s Source) Integrity(ctx context.Context, status *api.Status) Integrity {
	if status == nil {
		return Integrity{Why: "A fleet keeps no result of its last verification; run tooltrail verify --dsn."}
	} else if !status.Auditor {
		return Integrity{Why: "Only auditors can verify the log."}
	}
	known, err := s.Collector.Integrity(ctx)
	if err != nil {
		return Integrity{Why: "The collector did not say: " + err.Error()}
	}
	i := Integrity{Verified: known.Verified, PublishError: known.PublishError}
	if known.Checkpoint.Text != "" {
		i.Checkpoint = &known.Checkpoint
	}
	if i.Verified == nil {
		i.Why = "No verification has run yet; run tooltrail verify."
	}
	return i
}

// Verify has the collector sign all that the report was made from, and then records
// what verify finds. Only auditors can, so another's report stays as it is.
func (s Source) Verify(ctx context.Context, r *Report, verify func() (*proof.Report, error)) error {
	if !r.Auditor {
		return nil
	}
	i := Integrity{Fresh: true, PublishError: r.Integrity.PublishError}
	if s.Collector != nil {
		signed, err := s.Collector.Checkpoint(ctx)
		if err != nil {
			return err
		}
		i.Checkpoint = &signed
	}
	var err error
	if i.Verified, err = verify(); err == nil {
		r.Integrity = i
	}
	return err
}

// Failed reports whether a verification found the record altered.
func (i Integrity) Failed() bool { return i.Verified != nil && !i.Verified.OK }

// Covered reports whether the verification passed, and reached the checkpoint.
func (i Integrity) Covered() bool {
	return i.Verified != nil && i.Verified.OK && i.Checkpoint != nil && slices.ContainsFunc(i.Verified.Logs, func(l proof.LogReport) bool {
		return l.Log == i.Checkpoint.Log && l.Signed >= i.Checkpoint.Size
	})
}

// Trust says where the key that a log was verified with came from.
func Trust(l proof.LogReport) string {
	if l.Key == "" {
		return "no trusted key"
	}
	return map[string]string{
		proof.KeyGiven: "given by the verifier", proof.KeyCollector: "the collector's own", proof.KeyStore: "named by the store itself",
	}[l.KeySource]
}

// A Control is a requirement of a standard, with the evidence that bears on it.
type Control struct {
	Standard string `json:"standard"`
	ID       string `json:"id"`
	Subject  string `json:"subject"`
	Evidence string `json:"evidence"`
}

var controls = []Control{
	{"SOC 2", "CC7.2", "Monitoring for anomalies", "Findings and Denials show what the rules and permissions caught; Coverage shows how much was watched."},
	{"ISO/IEC 27001", "A.8.15", "Logging", "Activity shows that logs are produced, Integrity that they are protected, and Who read the log that they are looked at."},
	{"NIST SP 800-53", "AU-3", "Content of audit records", "Each finding and denial gives the time, host, user, session, tool, input and outcome."},
	{"NIST SP 800-53", "AU-5", "Response to logging failures", "Gaps lists known losses, unclean stops and the collector's alerts."},
	{"NIST SP 800-53", "AU-9", "Protection of audit information", "Integrity gives the signed checkpoint and the verification; Who read the log gives the access."},
	{"NIST SP 800-53", "AU-11", "Audit record retention", "Erasures lists what was erased or expired, and the holds."},
	{"NIST SP 800-53", "AU-12", "Audit record generation", "Activity counts the records; Coverage compares them with a second witness."},
	{"PCI DSS", "10", "Logging and monitoring of access", "Activity and Who read the log (10.2), Integrity (10.3), Findings (10.4), Erasures (10.5) and Gaps (10.7)."},
}
