package quantity

import (
	"encoding/json"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/api/resource"
)

// FuzzCheck holds both checks to the limit. If one let an absurd quantity reach
// the parser, this would hang.
func FuzzCheck(f *testing.F) {
	for _, seed := range []string{
		"500m", "0.5", "1e3", "1e999", "1e1000", "1e-999999999", "E+0001", "e9999", "+.e-9999", "1e.9999", "1Ei", "sha256:1e4567",
		"1e99999999-1", "1e99999999a", "1e9999a1e-999999999", "1e99999999 ", "/1e99999999", "a-1e99999999", " -1e99999999",
		strings.Repeat("9", 100), strings.Repeat("9", 101), "0." + strings.Repeat("0", 100) + "1e5",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		encoded, _ := json.Marshal(text)
		if err := CheckJSON(encoded, func(probe []byte) error { return json.Unmarshal(probe, new(string)) }); err != nil {
			t.Errorf("%q is refused as a string", text)
		}
		jsonErr := CheckJSON(encoded, new(resource.Quantity).UnmarshalJSON)
		protobufErr := CheckProtobuf([]byte(text), func(probe []byte) error {
			_, err := resource.ParseQuantity(string(probe))
			return err
		})
		if jsonErr == nil {
			jsonErr = new(resource.Quantity).UnmarshalJSON(encoded)
		}
		if absurdNumber.MatchString(text) && (jsonErr == nil || protobufErr == nil) {
			t.Fatalf("%q passes as a quantity: %v, %v", text, jsonErr, protobufErr)
		}
		if !absurdNumber.MatchString(text) {
			if _, err := resource.ParseQuantity(text); err == nil && (jsonErr != nil || protobufErr != nil) {
				t.Errorf("the quantity %q is refused: %v, %v", text, jsonErr, protobufErr)
			}
		}
	})
}
