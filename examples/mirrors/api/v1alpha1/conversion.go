package v1alpha1

import (
	"fmt"
	"net/url"
	"strings"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/conversion"

	v1 "example.com/mirrors/api/v1"
)

// Behind a webhook, these two would lose shallow, paused, failures, the URL's
// scheme and an interval's seconds.
var _ conversion.Convertible = &Mirror{}

// ConvertTo converts to v1.
func (m *Mirror) ConvertTo(hub conversion.Hub) error {
	address, err := url.Parse(m.Spec.URL)
	if err != nil || address.Host == "" {
		return fmt.Errorf("%q is not a URL with a host", m.Spec.URL)
	}
	out := hub.(*v1.Mirror)
	out.ObjectMeta = m.ObjectMeta
	out.Spec.Host, out.Spec.Repository = address.Host, strings.TrimPrefix(address.Path, "/")
	out.Spec.Interval.Duration = time.Duration(m.Spec.EveryMinutes) * time.Minute
	out.Status.Commit = m.Status.Commit
	return nil
}

// ConvertFrom converts from v1.
func (m *Mirror) ConvertFrom(hub conversion.Hub) error {
	in := hub.(*v1.Mirror)
	m.ObjectMeta = in.ObjectMeta
	m.Spec.URL = "https://" + in.Spec.Host + "/" + in.Spec.Repository
	m.Spec.EveryMinutes = int32(in.Spec.Interval.Minutes())
	m.Status.Commit = in.Status.Commit
	return nil
}
