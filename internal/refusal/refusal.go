// Package refusal marks the errors that are an answer, and not a failure: the asker can act on them.
package refusal

import (
	"errors"
	"fmt"
)

// A Kind says why a request is refused.
type Kind uint8

// The kinds.
const (
	Invalid Kind = iota + 1
	Forbidden
	NotFound
	Ambiguous
	Unavailable // for now
)

// An Error is a refusal.
type Error struct {
	Kind    Kind
	Message string
}

func (e *Error) Error() string { return e.Message }

// Errorf returns a refusal of this kind.
func (k Kind) Errorf(format string, args ...any) error {
	return &Error{k, fmt.Sprintf(format, args...)}
}

// KindOf returns the kind of a refusal, or zero for any other error.
func KindOf(err error) Kind {
	if e, ok := errors.AsType[*Error](err); ok {
		return e.Kind
	}
	return 0
}
