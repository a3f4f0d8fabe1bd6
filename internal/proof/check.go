package proof

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"golang.org/x/mod/sumdb/tlog"

	"github.com/tooltrail/tooltrail/internal/record"
)

const maxEvidenceLine = 256 << 20 // the largest record, if all of it needed escapes

// An EvidenceReport is the result of checking an evidence file.
type EvidenceReport struct {
	OK          bool         `json:"ok"`
	Problem     string       `json:"problem,omitzero"` // the first
	Of          string       `json:"of"`
	Key         string       `json:"key"` // that sealed the file
	Records     uint64       `json:"records"`
	Erased      uint64       `json:"erased"`   // of them, without content
	Unsigned    uint64       `json:"unsigned"` // left out, since no checkpoint covers them
	Checkpoints []Checkpoint `json:"checkpoints"`
}

// CheckEvidence checks an evidence file. An error means that it could not be read.
func CheckEvidence(r io.Reader, keys []string) (*EvidenceReport, error) {
	c := evidenceCheck{keys: keys, columns: record.Columns()}
	lines := bufio.NewScanner(r)
	lines.Buffer(make([]byte, 64<<10), maxEvidenceLine)
	for n := 1; c.Problem == "" && lines.Scan(); n++ {
		if line := bytes.Trim(lines.Bytes(), " \t\r"); len(line) > 0 {
			if err := c.line(line); err != nil {
				c.Problem = fmt.Sprintf("line %d: %v", n, err)
			}
		}
	}
	if err := lines.Err(); err != nil {
		return nil, fmt.Errorf("reading the evidence: %w", err)
	}
	if c.Problem == "" && c.Key == "" {
		c.Problem = "the file ends before its seal, so it is cut short"
	}
	c.OK = c.Problem == ""
	return &c.EvidenceReport, nil
}

type evidenceCheck struct {
	EvidenceReport
	keys     []string
	columns  []record.Column
	manifest *manifest
}

func (c *evidenceCheck) line(b []byte) error {
	var l evidenceLine
	err := json.Unmarshal(b, &l, json.RejectUnknownMembers(true))
	parts := 0
	for _, present := range [...]bool{l.Format+l.Of != "", l.Checkpoint != "", l.Record != nil || l.Proof != nil, l.Seal != ""} {
		if present {
			parts++
		}
	}
	switch {
	case c.manifest == nil && l.Format != evidenceFormat && strings.HasPrefix(l.Format, "tooltrail-evidence/"):
		return errors.New("this tooltrail reads only " + evidenceFormat + "; upgrade it")
	case c.manifest == nil && (err != nil || parts != 1 || l.Format != evidenceFormat):
		return errors.New("this is not the start of a file from `tooltrail export --evidence`")
	case c.manifest == nil:
		c.Of, c.manifest = l.Of, newManifest(l.Of)
		return nil
	case c.Key != "":
		return errors.New("it comes after the seal")
	case err != nil || parts != 1 || l.Format+l.Of != "":
		return errors.New("it is not a line of evidence")
	case l.Checkpoint != "":
		checkpoint, err := OpenCheckpoint(l.Checkpoint, c.keys...)
		if err != nil {
			return fmt.Errorf("the checkpoint: %w", err)
		}
		c.Checkpoints = append(c.Checkpoints, checkpoint)
		c.manifest.addText(l.Checkpoint)
		return nil
	case l.Seal != "":
		return c.seal(l.Seal)
	}
	return c.record(l)
}

func (c *evidenceCheck) record(l evidenceLine) error {
	r, err := parseRecord(l.Record, c.columns)
	if err != nil {
		return err
	}
	path := make(tlog.RecordProof, len(l.Proof))
	for i, text := range l.Proof {
		if path[i], err = tlog.ParseHash(text); err != nil || path[i].String() != text {
			return errors.New("its proof has something that is no hash")
		}
	}
	if len(c.Checkpoints) == 0 {
		return errors.New("no checkpoint comes before it")
	}
	signed, leaf := c.Checkpoints[len(c.Checkpoints)-1], tlog.Hash(r.Leaf())
	if r.Log != signed.Log || r.Seq >= signed.Size || tlog.CheckRecord(path, int64(signed.Size), signed.Root, int64(r.Seq), leaf) != nil {
		return fmt.Errorf("record %d of log %s, or its proof, is not what was signed", r.Seq, plain(r.Log))
	}
	if c.Records++; r.Erased() {
		c.Erased++
	}
	c.manifest.addRecord(leaf, r.Erased())
	return nil
}

func (c *evidenceCheck) seal(signed string) error {
	text, key, err := open(signed, c.keys)
	if err != nil {
		return fmt.Errorf("the seal: %w", err)
	}
	_, _ = fmt.Sscanf(text, evidenceFormat+"\nrecords %d\nunsigned %d\n", new(uint64), &c.Unsigned) // the comparison judges it
	if text != c.manifest.text(c.Unsigned) {
		return errors.New("the seal does not match: since the export, lines were removed, added, moved or blanked, or the heading was changed")
	}
	c.Key = key
	return nil
}

// Print writes the report for a person.
func (r *EvidenceReport) Print(w io.Writer) {
	if !r.OK {
		fmt.Fprintf(w, "FAILED: %s\n", r.Problem)
		return
	}
	fmt.Fprintf(w, "OK: verified %s of %s.\nKey: %s\n\nThis proves that\n", count(r.Records, "record"), plain(r.Of), r.Key)
	for _, c := range r.Checkpoints {
		fmt.Fprintf(w, "  - the key's holder signed log %s up to record %d, and gave the time as %s;\n", plain(c.Log), c.Size-1, c.Time.Format(time.RFC3339))
	}
	fmt.Fprint(w, `  - each record stands in its log, at its seq, exactly as it is shown;
  - the file has the records that the collector exported, no more and no fewer.
It does not prove that
  - these are all the records that match: for that, run 'tooltrail verify' on the store;
  - everything that happened was recorded, or that a sender told the truth;
  - the key's holder did not rewrite the log before signing it: only an earlier
    checkpoint, kept elsewhere, shows that.
`)
	if r.Erased > 0 {
		fmt.Fprintf(w, "Of %s, the content was erased, and only the facts are shown.\n", count(r.Erased, "record"))
	}
	if r.Unsigned > 0 {
		fmt.Fprintf(w, "The collector left out %s that no checkpoint covers.\n", count(r.Unsigned, "matching record"))
	}
}
