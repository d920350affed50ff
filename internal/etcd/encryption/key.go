package encryption

// Key identifies an encryption key without giving it away. Its JSON form is stored.
type Key struct {
	// Name is "identity" or PROVIDER:NAME.
	Name string `json:"name"`
	// Fingerprint tells apart different keys that have the same name.
	Fingerprint string `json:"fingerprint,omitempty"`
}

// Identity is the key of values that are not encrypted.
var Identity = Key{Name: "identity"}

func (k Key) String() string {
	if k.Fingerprint == "" {
		return k.Name
	}
	return k.Name + " (" + k.Fingerprint + ")"
}
