package proof

import (
	"encoding/base64"
	"errors"
	"fmt"
	"strconv"
	"time"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/google/uuid"

	"github.com/tooltrail/tooltrail/internal/record"
)

const timeLayout = "2006-01-02T15:04:05.000Z"

// appendRecord appends a record as a JSON object from which its leaf can be rebuilt.
func appendRecord(b []byte, r *record.Record, columns []record.Column) []byte {
	separator := byte('{')
	if r.Format() == 1 {
		columns = columns[:len(columns)-len(record.Extension)]
	}
	for _, c := range columns {
		b = append(append(append(b, separator, '"'), c.Name...), '"', ':')
		b, separator = appendValue(b, c, r), ','
	}
	return append(b, '}')
}

func appendValue(b []byte, c record.Column, r *record.Record) []byte {
	switch f := c.Field(r).(type) {
	case *string:
		return appendText(b, *f, f == &r.Salt || f == &r.Commitment)
	case *jsontext.Value: // as a string, since its exact bytes are what is signed
		return appendText(b, string(*f), false)
	case *[]string:
		b = append(b, '[')
		for i, s := range *f {
			if i > 0 {
				b = append(b, ',')
			}
			b = appendText(b, s, false)
		}
		return append(b, ']')
	case *bool:
		return strconv.AppendBool(b, *f)
	case *int32:
		return strconv.AppendInt(b, int64(*f), 10)
	case *int64:
		return strconv.AppendInt(b, *f, 10)
	case *uint32:
		return strconv.AppendUint(b, uint64(*f), 10)
	case *uint64:
		return strconv.AppendUint(b, *f, 10)
	case *time.Time:
		return appendText(b, f.UTC().Format(timeLayout), false)
	case *record.ID:
		return appendText(b, uuid.UUID(*f).String(), false)
	}
	panic("no JSON form for column " + c.Name)
}

func appendText(b []byte, s string, binary bool) []byte {
	if s != "" && binary || !utf8.ValidString(s) {
		return append(base64.StdEncoding.AppendEncode(append(b, `{"base64":"`...), []byte(s)), `"}`...)
	}
	b, _ = jsontext.AppendQuote(b, s) // it is valid UTF-8
	return b
}

// A text is a JSON string, or an object with the base64 of any bytes.
type text string

func (t *text) UnmarshalJSON(b []byte) error {
	if b[0] != '{' {
		return json.Unmarshal(b, (*string)(t))
	}
	var wrapped struct {
		Bytes []byte `json:"base64"`
	}
	err := json.Unmarshal(b, &wrapped)
	*t = text(wrapped.Bytes)
	return err
}

// parseRecord accepts each value in one spelling only, so that none can be changed unnoticed.
func parseRecord(values map[string]jsontext.Value, columns []record.Column) (*record.Record, error) {
	r := new(record.Record)
	if extended := len(values) == len(columns); !extended {
		columns = columns[:len(columns)-len(record.Extension)]
	}
	if len(values) != len(columns) {
		return nil, errColumns
	}
	var again []byte
	for _, c := range columns {
		value := values[c.Name]
		err := parseValue(value, c.Field(r))
		if again = appendValue(again[:0], c, r); err == nil && string(again) != string(value) {
			err = value.Format(jsontext.PreserveRawStrings(false)) // spaces and escapes are no change
		}
		if err != nil || string(again) != string(value) {
			return nil, fmt.Errorf("its %s is not a value that tooltrail writes", c.Name)
		}
	}
	if _, extended := values[record.Extension[0].Name]; extended != (r.Format() == 2) {
		return nil, errColumns
	}
	return r, nil
}

var errColumns = errors.New("its record does not have exactly the stored columns")

func parseValue(value jsontext.Value, field any) (err error) {
	var s text
	switch f := field.(type) {
	case *string:
		return json.Unmarshal(value, (*text)(f))
	case *jsontext.Value:
		err = json.Unmarshal(value, &s)
		*f = jsontext.Value(s)
	case *[]string:
		var list []text
		err = json.Unmarshal(value, &list)
		for _, s := range list {
			*f = append(*f, string(s))
		}
	case *record.ID:
		return json.Unmarshal(value, (*uuid.UUID)(f))
	default:
		return json.Unmarshal(value, field)
	}
	return err
}
