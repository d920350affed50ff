// Package encryption loads --encryption-provider-config, and adds to what
// k8s.io/apiserver makes of it the names and fingerprints of the keys.
package encryption

import (
	"bytes"
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"os"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
	apiserverv1 "k8s.io/apiserver/pkg/apis/apiserver/v1"
	"k8s.io/apiserver/pkg/server/healthz"
	"k8s.io/apiserver/pkg/server/options/encryptionconfig"
	"k8s.io/apiserver/pkg/storage/value"
	"k8s.io/apiserver/pkg/storage/value/encrypt/identity"
	"sigs.k8s.io/yaml"

	"github.com/strata/strata/internal/kind"
)

// marker begins every encrypted value: k8s:enc:PROVIDER:VERSION:NAME:DATA.
const marker = "k8s:enc:"

// Config is a loaded configuration. The zero Config encrypts nothing.
type Config struct {
	// HealthChecks tell whether the KMS plugins answer.
	HealthChecks []healthz.HealthChecker

	resources map[schema.GroupResource]Keyring
}

// Keyring is the keys of one resource.
type Keyring struct {
	value.Transformer
	// Keys can all be read. The first is written.
	Keys []Key
	// Configured is set if the configuration names the resource, even if only to give it the identity provider.
	Configured bool
}

var unencrypted = Keyring{Transformer: identity.NewEncryptCheckTransformer(), Keys: []Key{Identity}}

// Load reads a configuration file, if one is named. Connections to KMS plugins
// last until ctx is done.
func Load(ctx context.Context, file string, catalog *kind.Catalog) (Config, error) {
	if file == "" {
		return Config{}, nil
	}
	config, err := load(ctx, file, catalog)
	if err != nil {
		return Config{}, fmt.Errorf("--encryption-provider-config %q cannot be used: %w", file, err)
	}
	return config, nil
}

func load(ctx context.Context, file string, catalog *kind.Catalog) (Config, error) {
	content, err := os.ReadFile(file)
	if err != nil {
		return Config{}, err
	}
	loaded, err := encryptionconfig.LoadEncryptionConfig(ctx, file, false, catalog.Name)
	if err != nil {
		return Config{}, err
	}
	var declared apiserverv1.EncryptionConfiguration
	if err := yaml.Unmarshal(content, &declared); err != nil {
		return Config{}, err
	}
	config := Config{HealthChecks: loaded.HealthChecks, resources: map[schema.GroupResource]Keyring{}}
	for _, k := range catalog.Kinds {
		resource := k.GroupResource()
		if keys := declaredKeys(declared, resource); len(keys) > 0 {
			transformer := encryptionconfig.StaticTransformers(loaded.Transformers).TransformerForResource(resource)
			config.resources[resource] = Keyring{Transformer: transformer, Keys: keys, Configured: true}
		}
	}
	if len(config.resources) == 0 {
		return Config{}, fmt.Errorf("it names none of this API's resources, so nothing would be encrypted: list %s under resources", catalog.Kinds[0].GroupResource())
	}
	return config, nil
}

// declaredKeys follows k8s.io/apiserver: the most specific name of a resource
// wins, and the providers of all entries with that name count, in order.
func declaredKeys(config apiserverv1.EncryptionConfiguration, resource schema.GroupResource) []Key {
	var keys []Key
	for _, name := range []string{resource.String(), "*." + resource.Group, "*.*"} {
		for _, entry := range config.Resources {
			if slices.Contains(entry.Resources, name) {
				for _, provider := range entry.Providers {
					keys = append(keys, providerKeys(provider)...)
				}
			}
		}
		if len(keys) > 0 {
			break
		}
	}
	return keys
}

func providerKeys(provider apiserverv1.ProviderConfiguration) []Key {
	switch {
	case provider.AESGCM != nil:
		return fingerprinted("aesgcm", provider.AESGCM.Keys)
	case provider.AESCBC != nil:
		return fingerprinted("aescbc", provider.AESCBC.Keys)
	case provider.Secretbox != nil:
		return fingerprinted("secretbox", provider.Secretbox.Keys)
	case provider.KMS != nil:
		return []Key{{Name: "kms:" + provider.KMS.Name}}
	default:
		return []Key{Identity}
	}
}

func fingerprinted(provider string, secrets []apiserverv1.Key) []Key {
	keys := make([]Key, len(secrets))
	for i, secret := range secrets {
		// LoadEncryptionConfig has checked that it decodes.
		raw, _ := base64.StdEncoding.DecodeString(secret.Secret)
		mac := hmac.New(sha256.New, raw)
		mac.Write([]byte("strata key fingerprint"))
		keys[i] = Key{Name: provider + ":" + secret.Name, Fingerprint: hex.EncodeToString(mac.Sum(nil)[:8])}
	}
	return keys
}

// For returns the keys of a kind.
func (c Config) For(k *kind.Kind) Keyring {
	if keyring, ok := c.resources[k.GroupResource()]; ok {
		return keyring
	}
	return unencrypted
}

// WriteKey returns the key that new values get.
func (r Keyring) WriteKey() Key { return r.Keys[0] }

// Has reports whether the keyring has a key of that name.
func (r Keyring) Has(name string) bool {
	return slices.ContainsFunc(r.Keys, func(key Key) bool { return key.Name == name })
}

// KeyName returns the name of the key that a stored value is under, whether or
// not the keyring has it. It is empty if the value's header is broken.
func (r Keyring) KeyName(stored []byte) string {
	header, encrypted := bytes.CutPrefix(stored, []byte(marker))
	if !encrypted {
		return Identity.Name
	}
	parts := bytes.SplitN(header, []byte(":"), 3)
	if len(parts) < 3 {
		return ""
	}
	provider, rest := string(parts[0])+":", parts[2]
	// A name may have colons of its own, so the known ones are tried first.
	for _, key := range r.Keys {
		if name, ok := strings.CutPrefix(key.Name, provider); ok && bytes.HasPrefix(rest, []byte(name+":")) {
			return key.Name
		}
	}
	if name, _, ok := bytes.Cut(rest, []byte(":")); ok {
		return provider + string(name)
	}
	return ""
}
