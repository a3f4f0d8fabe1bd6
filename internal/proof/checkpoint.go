// Package proof signs a log's Merkle tree, and holds a store or a file of evidence
// against those signatures. docs/format.md specifies all that it reads and writes.
package proof

import (
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"time"

	"golang.org/x/mod/sumdb/note"
	"golang.org/x/mod/sumdb/tlog"
)

const (
	keyPrefix    = "tooltrail/"
	originPrefix = "tooltrail/log/"
)

// A Checkpoint says that the first Size records of a log have the hash Root.
type Checkpoint struct {
	Log  string    `json:"log"`
	Size uint64    `json:"size"`
	Root tlog.Hash `json:"root"`
	Time time.Time `json:"time"`
	Key  string    `json:"key"`  // the public key that signed it
	Text string    `json:"text"` // the signed note, in the C2SP format
}

func (c Checkpoint) body() string {
	return fmt.Sprintf("%s%s\n%d\n%s\ntime %s\n", originPrefix, c.Log, c.Size, c.Root, c.Time.UTC().Format(time.RFC3339))
}

// A CheckpointNote is the note of a Checkpoint record, which stands at seq Size.
type CheckpointNote struct {
	Checkpoint string `json:"checkpoint"`
	Key        string `json:"key"`
	// The tree's complete subtrees, the largest first. With them a verifier can go
	// on after damage that comes earlier.
	Subtrees []tlog.Hash `json:"subtrees"`
}

// Signed returns the tree that the checkpoint at a seq has signed.
func (n CheckpointNote) Signed(seq uint64) (Run, error) { return runOf(seq, n.Subtrees) }

// A Signer holds a collector's private key.
type Signer struct {
	signer note.Signer
	Key    string // public
}

// NewSigner returns the signer whose Ed25519 seed is the next 32 bytes of seed,
// and the text from which LoadSigner makes it again.
func NewSigner(seed io.Reader, host string) (s Signer, saved string, err error) {
	private, public, err := note.GenerateKey(seed, keyPrefix+regexp.MustCompile(`[^\w.-]`).ReplaceAllString(host, "_"))
	if err != nil {
		return s, "", err
	}
	saved = private + "\n" + public + "\n"
	s, err = LoadSigner(saved)
	return s, saved, err
}

// LoadSigner reads a private key and its public key.
func LoadSigner(saved string) (s Signer, err error) {
	lines := strings.Fields(strings.TrimPrefix(saved, "\ufeff"))
	if len(lines) == 2 {
		s.Key = lines[1]
		s.signer, err = note.NewSigner(lines[0])
		if public, bad := note.NewVerifier(s.Key); err == nil && bad == nil && public.KeyHash() == s.signer.KeyHash() {
			return s, nil
		}
	}
	return s, errors.New("it does not hold a private key and its public key")
}

func (s Signer) sign(text string) (string, error) {
	signed, err := note.Sign(&note.Note{Text: text}, s.signer)
	return string(signed), err
}

// Sign returns a checkpoint of the first size records of a log, and its record's note.
func (s Signer) Sign(log string, size uint64, tree tlog.HashReader, now time.Time) (Checkpoint, CheckpointNote, error) {
	subtrees, err := tree.ReadHashes(frontierIndexes(size))
	if err != nil {
		return Checkpoint{}, CheckpointNote{}, err
	}
	signed, err := runOf(size, subtrees)
	if err != nil {
		return Checkpoint{}, CheckpointNote{}, err
	}
	c := Checkpoint{Log: log, Size: size, Root: signed.root(), Time: now.UTC().Truncate(time.Second), Key: s.Key}
	c.Text, err = s.sign(c.body())
	return c, CheckpointNote{c.Text, s.Key, subtrees}, err
}

// ErrUntrusted means that none of the trusted keys has signed a text.
var ErrUntrusted = errors.New("it is not signed by a trusted key")

// open returns the text of a signed note, and which of the keys signed it.
func open(signed string, keys []string) (text, key string, err error) {
	for _, key := range keys {
		if verifier, err := note.NewVerifier(key); err == nil {
			if n, err := note.Open([]byte(signed), note.VerifierList(verifier)); err == nil && exact(n) {
				return n.Text, key, nil
			}
		}
	}
	return "", "", ErrUntrusted
}

// exact reports whether the signature is spelled in the one right way: base64 has spare bits.
func exact(n *note.Note) bool {
	_, err := base64.StdEncoding.Strict().DecodeString(n.Sigs[0].Base64)
	return err == nil
}

// OpenCheckpoint reads a checkpoint that one of the keys has signed.
func OpenCheckpoint(signed string, keys ...string) (c Checkpoint, err error) {
	text, key, err := open(signed, keys)
	if err != nil {
		return c, err
	}
	var root, when string
	_, err = fmt.Sscanf(text, originPrefix+"%s\n%d\n%s\ntime %s\n", &c.Log, &c.Size, &root, &when)
	c.Root, _ = tlog.ParseHash(root)
	c.Time, _ = time.Parse(time.RFC3339, when)
	if c.Key, c.Text = key, signed; err != nil || c.body() != text {
		return Checkpoint{}, errors.New("it is not a checkpoint")
	}
	return c, nil
}

// FindCheckpoints returns the checkpoints in a text, as an editor, a mail program
// or journalctl may have left them.
func FindCheckpoints(text string) (found []string, err error) {
	pattern := regexp.MustCompile(`(` + originPrefix + `\S+)\s+(\d+)\s+(\S+)\s+(time \S+)\s+(— \S+ [\w+/=]+)`)
	for _, m := range pattern.FindAllStringSubmatch(text, -1) {
		found = append(found, strings.Join(m[1:5], "\n")+"\n\n"+m[5]+"\n")
	}
	switch all := strings.Count(text, originPrefix); {
	case all == 0:
		return nil, errors.New("it holds no checkpoint; `tooltrail checkpoint` prints one")
	case all > len(found):
		return nil, errors.New("a checkpoint in it is cut short or damaged; each has four lines, a blank one and a signature, in UTF-8")
	}
	return found, nil
}

// FindKeys returns the public keys in a text.
func FindKeys(text string) (keys []string, err error) {
	if strings.Contains(text, "PRIVATE+KEY+") {
		return nil, errors.New("that is a private key; `tooltrail checkpoint --public-key` prints the public one")
	}
	for _, key := range regexp.MustCompile(keyPrefix+`[\w.-]*\+[\w+/=]*`).FindAllString(text, -1) {
		if _, err := note.NewVerifier(key); err != nil {
			name, _, _ := strings.Cut(key, "+")
			return nil, fmt.Errorf("the key %s is cut short or damaged", name)
		}
		if !slices.Contains(keys, key) {
			keys = append(keys, key)
		}
	}
	if keys == nil {
		return nil, errors.New("it is no public key; `tooltrail checkpoint --public-key` prints one")
	}
	return keys, nil
}
