package carrier

import (
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"math"
	"slices"
	"strconv"
)

// Digest returns eight characters that stand for a JSON value. They are stored,
// so neither they nor the canonical form may ever change.
func Digest(value any) string {
	sum := sha256.Sum256(appendCanonical(make([]byte, 0, 256), value))
	return base64.RawURLEncoding.EncodeToString(sum[:6])
}

// appendCanonical writes JSON with sorted keys and the fewest escapes. It does not
// use encoding/json, whose choices have changed between releases of Go.
func appendCanonical(out []byte, value any) []byte {
	switch value := value.(type) {
	case nil:
		return append(out, "null"...)
	case bool:
		return strconv.AppendBool(out, value)
	case string:
		return appendString(out, value)
	case int64:
		return strconv.AppendInt(out, value, 10)
	case float64:
		if value == math.Trunc(value) && math.Abs(value) < math.MaxInt64 {
			return strconv.AppendInt(out, int64(value), 10)
		}
		return strconv.AppendFloat(out, value, 'g', -1, 64)
	case []any:
		out = append(out, '[')
		for i, item := range value {
			if i > 0 {
				out = append(out, ',')
			}
			out = appendCanonical(out, item)
		}
		return append(out, ']')
	case map[string]any:
		names := make([]string, 0, 8)
		for name := range value {
			names = append(names, name)
		}
		slices.Sort(names)
		out = append(out, '{')
		for i, name := range names {
			if i > 0 {
				out = append(out, ',')
			}
			out = appendCanonical(append(appendString(out, name), ':'), value[name])
		}
		return append(out, '}')
	}
	panic(fmt.Sprintf("a %T is not a JSON value", value))
}

func appendString(out []byte, text string) []byte {
	out = append(out, '"')
	for i := range len(text) {
		switch c := text[i]; {
		case c == '"' || c == '\\':
			out = append(out, '\\', c)
		case c == '\n':
			out = append(out, `\n`...)
		case c < ' ':
			out = fmt.Appendf(out, `\u%04x`, c)
		default:
			out = append(out, c)
		}
	}
	return append(out, '"')
}
