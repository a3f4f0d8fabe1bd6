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
	Kind  Kind
	Cause error // with the whole text
}

func (e *Error) Error() string { return e.Cause.Error() }
func (e *Error) Unwrap() error { return e.Cause }

// Errorf returns a refusal of this kind.
func (k Kind) Errorf(format string, args ...any) error {
	return &Error{k, fmt.Errorf(format, args...)}
}

// KindOf returns the kind of a refusal, or zero for any other error.
func KindOf(err error) Kind {
	if e, ok := errors.AsType[*Error](err); ok {
		return e.Kind
	}
	return 0
}
