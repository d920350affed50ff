// Package quantity keeps absurd quantities away from apimachinery, which would
// spend minutes and gigabytes on the digits of 1e-999999999.
//
// The same text is harmless in a string field, and only a decoder knows which
// is which. So the text is first decoded with each absurd number replaced by
// one that no quantity can be: if the decoder objects, it was a quantity.
package quantity

import (
	"bytes"
	"errors"
	"regexp"

	"k8s.io/apimachinery/pkg/api/resource"
)

const (
	maxDigits         = 100
	maxExponentDigits = 3
)

// ErrAbsurd is returned for a text that holds an absurd quantity.
var ErrAbsurd = errors.New("a quantity is malformed or past the limit of 100 digits and an exponent of 999: write one such as 500m, 2Gi or 1e3")

var (
	absurdNumber = regexp.MustCompile(`[0-9.]*[eE][+-]?[0-9]{4,}|[0-9.]{101,}([eE][+-]?[0-9]+)?`)
	// impossible is a JSON number, but its exponent is too long for a quantity.
	impossible = []byte("1e99999999999999999999")
)

// CheckJSON reports whether decode would meet an absurd quantity in data. It
// calls decode only if data holds such a number at all, and with a changed copy.
func CheckJSON(data []byte, decode func([]byte) error) error {
	if !mayHoldAbsurdQuantity(data) {
		return nil
	}
	return verdict(decode(absurdNumber.ReplaceAllLiteral(data, impossible)))
}

// mayHoldAbsurdQuantity passes over an exponent in the midst of other text, as in
// many a UID and digest. The parser refuses that before it computes anything.
func mayHoldAbsurdQuantity(data []byte) bool {
	for {
		at := nextAbsurd(data)
		if at < 0 {
			return false
		}
		e, rest := at-maxExponentDigits-1, bytes.TrimLeft(data[at:], "0123456789")
		if e < 0 || data[e] != 'e' {
			return true
		}
		before := bytes.TrimRight(data[:e], "0123456789.+-")
		if (len(before) == 0 || !isText(before[len(before)-1])) && (len(rest) == 0 || !isText(rest[0])) {
			return true
		}
		data = rest
	}
}

func isText(c byte) bool { return 'a' <= c && c <= 'z' || c == '-' || c == '/' }

// CheckProtobuf is CheckJSON for an encoding in which lengths must not change.
func CheckProtobuf(data []byte, decode func([]byte) error) error {
	if nextAbsurd(data) < 0 {
		return nil
	}
	data = bytes.Clone(data)
	for rest := data; ; {
		at := nextAbsurd(rest)
		if at < 0 {
			return verdict(decode(data))
		}
		rest[at] = '!'
		rest = rest[at:]
	}
}

func verdict(err error) error {
	if errors.Is(err, resource.ErrFormatWrong) || errors.Is(err, resource.ErrSuffix) || errors.Is(err, resource.ErrNumeric) {
		return ErrAbsurd
	}
	return nil
}

// nextAbsurd returns the index of the first digit that is past a limit, or -1.
// It runs on every write, and is many times as fast as absurdNumber.
func nextAbsurd(data []byte) int {
	digits, allowed := 0, maxDigits
	for i, c := range data {
		switch {
		case '0' <= c && c <= '9' || c == '.':
			if digits++; digits > allowed {
				return i
			}
		case c == 'e' || c == 'E':
			digits, allowed = 0, maxExponentDigits
		case (c == '+' || c == '-') && digits == 0:
		default:
			digits, allowed = 0, maxDigits
		}
	}
	return -1
}
