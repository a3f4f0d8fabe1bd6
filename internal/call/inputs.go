package call

import (
	"bytes"
	"cmp"
	"hash/maphash"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/tooltrail/tooltrail/internal/jsonscan"
	"github.com/tooltrail/tooltrail/internal/record"
)

// mostOther bounds the other witnesses' inputs that a row repeats.
const mostOther = 64 << 10

// Digests never leave the process, and their seed keeps anybody from making two alike.
var seed = maphash.MakeSeed()

// A version is one input that some witnesses give.
type version struct {
	digest  uint64
	size    int
	text    []byte // kept if it is the best or short
	cut     uint32
	rank    best[struct{}]           // of its best witness
	facts   best[record.Description] // paths are resolved against a cwd, which a cd changes
	named   best[record.Activity]    // of the witnesses that have one
	members []member                 // read once there is a second version
}

// A member is a digest of one part of an input.
type member struct {
	name, value uint64
	compared    bool // a witness that differs in it disputes the call
}

// inputs holds the versions of a call's input, the best first.
type inputs []version

func (in *inputs) add(r *record.Record, rank, placeRank int, named *record.Activity) {
	i := slices.IndexFunc(*in, func(v version) bool { return v.text != nil && bytes.Equal(v.text, r.Input) })
	if i < 0 {
		digest := maphash.Bytes(seed, r.Input)
		if i = slices.IndexFunc(*in, func(v version) bool { return v.digest == digest }); i < 0 {
			i, *in = len(*in), append(*in, version{digest: digest, size: len(r.Input)})
		}
	}
	v := &(*in)[i]
	v.text = r.Input
	if v.rank.offer(rank, r.Seq, struct{}{}) {
		v.cut = r.CutBytes
	}
	if v.facts.wants(placeRank, r.Seq) {
		v.facts.offer(placeRank, r.Seq, r.Description)
	}
	if named != nil {
		v.named.offer(placeRank, r.Seq, *named)
	}
	if len(*in) == 1 {
		return
	}
	slices.SortFunc(*in, func(a, b version) int { return cmp.Or(b.rank.rank-a.rank.rank, cmp.Compare(a.rank.seq, b.rank.seq)) })
	for i := range *in {
		v := &(*in)[i]
		if v.members == nil {
			v.members = membersOf(v.text)
		}
		if i > 0 && v.size > mostOther {
			v.text = nil
		}
	}
}

var (
	marker       = regexp.MustCompile(`\[REDACTED:[^]]*]`)
	absolutePath = regexp.MustCompile(`^(/[^/.][^/]*|/[.][^/.][^/]*)+$`)
)

// membersOf digests each member as it stands, and each text as it is compared:
// fingerprints do not count, and of a relative path only the last name does.
func membersOf(input []byte) []member {
	members := []member{}
	add := func(name, value string, compared bool) {
		members = append(members, member{maphash.String(seed, name), maphash.String(seed, value), compared})
	}
	s := jsonscan.Scanner{Src: input}
	s.Members(func(quoted []byte) {
		name, value := string(quoted), s.Value()
		members = append(members, member{name: maphash.String(seed, name), value: maphash.Bytes(seed, value)})
		if len(value) == 0 || value[0] != '"' {
			return
		}
		decoded, _ := jsonscan.Unquote(value)
		text := string(decoded)
		if name != `"file_path"` && name != `"notebook_path"` && name != `"path"` {
			if strings.Contains(text, "[REDACTED:") {
				text = marker.ReplaceAllString(text, "")
			}
			add(name, text, true)
			return
		}
		if absolutePath.MatchString(text) {
			add(name, text, true)
		}
		if last := path.Base(text); !slices.Contains([]string{"/", ".", "..", "~"}, last) {
			add(name+"/", last, true)
		}
	})
	return members
}

// named returns the activity of the best version that has one.
func (in inputs) named() best[record.Activity] {
	for i := range in {
		if in[i].named.set {
			return in[i].named
		}
	}
	return best[record.Activity]{}
}

// fill gives the row its input, and what the other versions add to that.
func (in inputs) fill(row *Row) {
	row.Input = []byte("{}")
	if len(in) == 0 {
		return
	}
	first, facts := &in[0], in[0].facts.value
	if row.CutBytes = first.cut; first.size > 0 {
		row.Input = first.text
	}
	row.Programs, row.FilesRead, row.FilesWritten, row.Remotes = facts.Programs, facts.FilesRead, facts.FilesWritten, facts.Remotes
	if len(in) == 1 {
		return
	}
	has, said := map[member]bool{}, map[uint64]uint64{}
	var others [][]byte
	size := 0
	for i, v := range in {
		adds, own := false, map[uint64]uint64{}
		for _, m := range v.members {
			if i == 0 {
				has[m] = true
			}
			if adds = adds || !has[m]; m.compared && v.cut == 0 {
				own[m.name] = m.value
			}
		}
		for name, value := range own {
			if earlier, ok := said[name]; ok && earlier != value {
				row.Disputed = true
			}
			said[name] = value
		}
		if adds {
			others, size = append(others, v.text), size+v.size
		}
		other := &row.Other
		other.Programs = union(other.Programs, v.facts.value.Programs, facts.Programs)
		other.FilesRead = union(other.FilesRead, v.facts.value.FilesRead, facts.FilesRead)
		other.FilesWritten = union(other.FilesWritten, v.facts.value.FilesWritten, facts.FilesWritten)
		other.Remotes = union(other.Remotes, v.facts.value.Remotes, facts.Remotes)
	}
	if row.Overflow = size > mostOther; !row.Overflow {
		row.OtherInputs = string(bytes.Join(others, []byte("\n")))
	}
}

// union adds to a sorted list the items that neither it nor except has.
func union(list, items, except []string) []string {
	for _, item := range items {
		if at, has := slices.BinarySearch(list, item); !has && !slices.Contains(except, item) {
			list = slices.Insert(list, at, item)
		}
	}
	return list
}
