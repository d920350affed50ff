package encoding

import (
	"bytes"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// leastLoan is the size from which a loan takes much less memory than a copy.
const leastLoan = 128

// encoded is an object's encoding, with its managers' fields borrowed from the object.
// They are often half of it, and the watch cache holds one copy for all that have the same.
type encoded struct {
	own   []byte
	loans []loan
}

// loan is text that belongs at an offset of own.
type loan struct {
	at   int
	text []byte
}

// without borrows the fields of each manager, if whole has them byte for byte.
func without(whole []byte, managers []metav1.ManagedFieldsEntry) encoded {
	var parts [][]byte
	var loans []loan
	rest, at := whole, 0
	for _, manager := range managers {
		if manager.FieldsV1 == nil || len(manager.FieldsV1.GetRawBytes()) < leastLoan {
			continue
		}
		text := manager.FieldsV1.GetRawBytes()
		if before, after, found := bytes.Cut(rest, text); found {
			at += len(before)
			parts, loans, rest = append(parts, before), append(loans, loan{at, text}), after
		}
	}
	if loans == nil {
		return encoded{own: whole}
	}
	return encoded{own: bytes.Join(append(parts, rest), nil), loans: loans}
}

// size counts the loans too, which the object may no longer hold.
func (e encoded) size() int {
	size := cap(e.own)
	for _, l := range e.loans {
		size += len(l.text)
	}
	return size
}

func (e encoded) appendTo(out []byte) []byte {
	from := 0
	for _, l := range e.loans {
		out, from = append(append(out, e.own[from:l.at]...), l.text...), l.at
	}
	return append(out, e.own[from:]...)
}
