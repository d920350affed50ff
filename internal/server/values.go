package server

import (
	"errors"
	"fmt"
	"regexp"
	"strings"

	"k8s.io/apimachinery/pkg/api/resource"
	cliflag "k8s.io/component-base/cli/flag"
)

// settings is the value of a repeatable flag of NAME=VALUE pairs. What the names
// mean is known only once there is a catalog.
type settings []setting

type setting struct{ name, value string }

func (s *settings) String() string {
	pairs := make([]string, len(*s))
	for i, pair := range *s {
		pairs[i] = strings.TrimSuffix(pair.name+"="+pair.value, "=")
	}
	return strings.Join(pairs, ",")
}

// Set keeps every pair, as a ConfigurationMap alone would let the last of a name win in silence.
func (s *settings) Set(text string) error {
	for pair := range strings.SplitSeq(text, ",") {
		parsed := cliflag.ConfigurationMap{}
		if err := parsed.Set(pair); err != nil {
			return err
		}
		if len(parsed) == 0 || strings.HasSuffix(strings.TrimSpace(pair), "=") {
			return errors.New("a setting or its value is empty")
		}
		for name, value := range parsed {
			*s = append(*s, setting{name, value})
		}
	}
	return nil
}

// setOnce refuses a second, different value, as one of the two would be ignored.
func setOnce(values map[string]string, name, value string) error {
	if earlier, ok := values[name]; ok && earlier != value {
		return fmt.Errorf("%s is set to both %s and %s: keep one", name, earlier, value)
	}
	values[name] = value
	return nil
}

// byteSize is a flag's number of bytes, written as a Kubernetes quantity.
type byteSize int64

// plainSize leaves out exponents, of which a large one takes minutes to parse.
var plainSize = regexp.MustCompile(`^[0-9]{1,19}(\.[0-9]{1,9})?([kMGTPE]|[KMGTPE]i)?$`)

func (b *byteSize) Type() string { return "size" }
func (b *byteSize) String() string {
	return resource.NewQuantity(int64(*b), resource.BinarySI).String()
}

func (b *byteSize) Set(text string) error {
	if !plainSize.MatchString(text) {
		return errors.New("write a size such as 512Mi or 2Gi")
	}
	quantity, err := resource.ParseQuantity(text)
	if quantity.CmpInt64(1<<60) > 0 {
		return errors.New("that is more than any disk holds")
	}
	*b = byteSize(quantity.Value())
	return err
}
