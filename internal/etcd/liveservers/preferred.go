package liveservers

import (
	"slices"

	"k8s.io/apimachinery/pkg/version"

	"github.com/strata/strata/internal/kind"
)

// Preferred returns the version of a kind that Kubernetes prefers among those
// that every server serves, leaving out except. It is empty if there is none.
func Preferred(servers []Server, k *kind.Kind, except string) string {
	resource, preferred := k.GroupResource().String(), ""
	servers = Having(servers, resource)
	for _, name := range k.VersionNames() {
		unserved := slices.ContainsFunc(servers, func(s Server) bool { return !slices.Contains(s.Resources[resource].ServedVersions, name) })
		unserved = unserved || (len(servers) == 0 && k.Version(name).Unserved)
		if name != except && !unserved && (preferred == "" || version.CompareKubeAwareVersionStrings(name, preferred) > 0) {
			preferred = name
		}
	}
	return preferred
}
