package draw

import (
	"math"
	"math/rand/v2"

	"k8s.io/kube-openapi/pkg/validation/spec"
)

// Pick returns one of the choices.
func Pick[T any](r *rand.Rand, choices ...T) T { return choices[r.IntN(len(choices))] }

// IsScalar reports whether [Scalar] can draw for a schema.
func IsScalar(s *spec.Schema) bool {
	return len(s.Enum) > 0 || s.Type.Contains("boolean") || s.Type.Contains("integer") || s.Type.Contains("number") || s.Type.Contains("string")
}

// Scalar returns a value that is likely, but not certain, to follow a schema.
func Scalar(r *rand.Rand, s *spec.Schema) any {
	switch {
	case len(s.Enum) > 0:
		return Pick(r, s.Enum...)
	case s.Type.Contains("boolean"):
		return r.IntN(3) > 0
	case s.Type.Contains("integer"):
		return integer(r, s)
	case s.Type.Contains("number"):
		return number(r, s)
	default:
		return text(r, s)
	}
}

// maxExact is past 32 bits, and still exact as a float.
const maxExact = 1<<53 - 1

// integer favours small numbers, which validation mostly wants, and the bounds.
func integer(r *rand.Rand, s *spec.Schema) int64 {
	low, high := int64(math.MinInt32), int64(math.MaxInt32)
	if s.Minimum != nil {
		if low = int64(math.Ceil(max(*s.Minimum, -maxExact))); s.ExclusiveMinimum && float64(low) == *s.Minimum {
			low++
		}
	}
	if s.Maximum != nil {
		if high = int64(math.Floor(min(*s.Maximum, maxExact))); s.ExclusiveMaximum && float64(high) == *s.Maximum {
			high--
		}
	} else if s.Format == "int64" || low > high {
		high = maxExact
	}
	n := Pick(r, 0, 1, r.Int64N(10), r.Int64N(10), r.Int64N(100), r.Int64N(100), r.Int64N(5000), low, high)
	if n < low {
		n += low
	}
	n = min(max(n, low), high)
	if s.MultipleOf != nil && *s.MultipleOf >= 1 {
		step := int64(min(*s.MultipleOf, maxExact))
		if n -= n % step; n < low {
			n += step
		}
	}
	return n
}

// number returns a whole number as an int64, as decoding its JSON would.
func number(r *rand.Rand, s *spec.Schema) any {
	n := float64(integer(r, s)) + Pick(r, 0, 0.5)
	if s.Minimum != nil && s.Maximum != nil && r.IntN(2) == 0 {
		n = *s.Minimum + (*s.Maximum-*s.Minimum)*Pick(r, 0.25, 0.5, 0.75)
	}
	if s.MultipleOf != nil && *s.MultipleOf > 0 {
		n = math.Round(n / *s.MultipleOf) * *s.MultipleOf
	}
	if n == math.Trunc(n) && math.Abs(n) <= maxExact {
		return int64(n)
	}
	return n
}

func text(r *rand.Rand, s *spec.Schema) string {
	if text := formatted(r, s.Format); text != "" {
		return text
	}
	if s.Pattern != "" {
		return matching(r, s.Pattern)
	}
	text := Word(r)
	if r.IntN(3) == 0 {
		text = CommonForm(r)
	}
	for s.MinLength != nil && int64(len([]rune(text))) < min(*s.MinLength, maxLeast) {
		text += Word(r)
	}
	if runes := []rune(text); s.MaxLength != nil && int64(len(runes)) > max(*s.MaxLength, 0) {
		text = string(runes[:max(*s.MaxLength, 0)])
	}
	return text
}
