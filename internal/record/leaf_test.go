package record

import (
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json/jsontext"
)

// change gives a column a value that it did not have.
func change(r *Record, c Column) {
	switch f := c.Field(r).(type) {
	case *string:
		*f += c.Name
	case *jsontext.Value:
		*f = append(*f, '1')
	case *[]string:
		*f = append(*f, c.Name)
	case *bool:
		*f = !*f
	case *int32:
		*f--
	case *int64:
		*f--
	case *uint32:
		*f++
	case *uint64:
		*f++
	case *time.Time:
		*f = time.UnixMilli(max(0, f.UnixMilli()) + 1).UTC()
	case *ID:
		f[3]++
	}
}

func filled() (r Record) {
	for _, c := range Columns() {
		change(&r, c)
	}
	r.Commitment = ""
	return r
}

func TestEveryFieldIsAColumn(t *testing.T) {
	r := filled()
	for _, field := range reflect.VisibleFields(reflect.TypeOf(r)) {
		if reflect.ValueOf(r).FieldByIndex(field.Index).IsZero() && field.Name != "Commitment" && field.Name != "Shown" && !strings.HasPrefix(field.Name, "Added") { // Pack has those
			t.Errorf("no column holds %s", field.Name)
		}
	}
	back := Record{Log: r.Log, Seq: r.Seq}
	if err := back.Decode(r.Draft(nil).Body); err != nil || !reflect.DeepEqual(back, r) {
		t.Errorf("got %+v, %v\nwant %+v", back, err, r)
	}
}

func TestLeafCoversEveryColumnAndOutlivesErasure(t *testing.T) {
	whole, erased := filled(), filled()
	erased.Erase()
	if erased.Leaf() != whole.Leaf() || erased.Input != nil || erased.Salt != "" || erased.Session != whole.Session {
		t.Fatalf("erasure gave %+v", erased)
	}
	for _, c := range Columns() {
		for _, r := range []Record{whole, erased} {
			if change(&r, c); r.Leaf() == whole.Leaf() {
				t.Errorf("the leaf misses a change to %s (erased: %v)", c.Name, r.Erased())
			}
		}
	}
}

func TestFormat2(t *testing.T) {
	plain := filled()
	plain.MoreFacts, plain.MoreContent = nil, nil
	if plain.Pack(); plain.Format() != 1 {
		t.Error("a record with nothing to add is not of format 1")
	}
	for _, facts := range []AddedFacts{{}, {ClientVersion: "2.1.300", ParentCall: "toolu_1"}} {
		r, back := plain, Record{Log: plain.Log, Seq: plain.Seq}
		r.AddedFacts, r.AddedContent = facts, AddedContent{GitBranch: "main"}
		r.Pack()
		if err := back.Decode(r.Draft(nil).Body); err != nil || string(back.MoreContent) != `{"git_branch":"main"}` {
			t.Fatalf("got %s, %v", back.MoreContent, err)
		}
		if back.Erase(); back.Format() != 2 || back.Added() != facts || len(back.MoreContent) > 0 || back.Leaf() != r.Leaf() || r.Leaf() == plain.Leaf() {
			t.Errorf("erasure gave %+v", back)
		}
	}
}

func FuzzDecode(f *testing.F) {
	r := filled()
	f.Add(r.Draft(nil).Body)
	f.Fuzz(func(t *testing.T, body []byte) {
		var r, again Record
		if r.Decode(body) == nil && (again.Decode(r.Draft(nil).Body) != nil || again.Leaf() != r.Leaf()) {
			t.Fatalf("%x does not survive encoding", body)
		}
	})
}
