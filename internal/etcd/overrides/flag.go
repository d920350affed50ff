// Package overrides gives a resource an etcd of its own, as --etcd-servers-overrides does in kube-apiserver.
//
// That etcd holds the resource's objects. All of Strata's records stay in the main etcd, with two additions:
//
//   - Each server also registers in the resource's etcd. A storage command replaces an object in the same
//     transaction in which it checks that no server has joined, and no transaction spans two etcds.
//   - The resource's etcd has an ID, which the main etcd records. A forgotten flag or another etcd would look to
//     the cluster as if every object had been deleted, so servers and commands refuse both.
package overrides

import (
	"context"
	"fmt"
	"slices"
	"strings"

	clientv3 "go.etcd.io/etcd/client/v3"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apiserver/pkg/storage/storagebackend"

	"github.com/strata/strata/internal/etcd"
	"github.com/strata/strata/internal/etcd/layout"
	"github.com/strata/strata/internal/kind"
	"github.com/strata/strata/internal/support/printable"
)

// FlagName and FlagUsage describe the flag, for servers and commands alike.
const (
	FlagName  = "etcd-servers-overrides"
	FlagUsage = "Resources that have an etcd of their own, as GROUP/PLURAL#URL;URL and separated by commas. Each etcd gets the same prefix and TLS files."
)

// Servers holds the URLs of each resource's own etcd.
type Servers map[schema.GroupResource][]string

// Parse reads the entries of the flag.
func Parse(entries []string) (Servers, error) {
	servers := Servers{}
	for i, entry := range entries {
		name, urls, hasURLs := strings.Cut(entry, "#")
		group, plural, _ := strings.Cut(name, "/")
		// The entry is not repeated, as its URL may hold a password.
		if !hasURLs || len(validation.IsDNS1123Subdomain(group))+len(validation.IsDNS1123Label(plural)) > 0 {
			return nil, fmt.Errorf("entry %d of --%s is not GROUP/PLURAL#URL: separate the URLs of one etcd by semicolons, and resources by commas", i+1, FlagName)
		}
		resource := schema.GroupResource{Group: group, Resource: plural}
		if servers[resource] != nil {
			return nil, fmt.Errorf("--%s names %s twice: give it one etcd", FlagName, name)
		}
		servers[resource] = slices.Sorted(strings.SplitSeq(urls, ";"))
		if err := etcd.CheckServers(FlagName, servers[resource]); err != nil {
			return nil, err
		}
	}
	return servers, nil
}

// CheckResources refuses a resource that the catalog lacks. A misspelt one would stay in the main etcd unnoticed.
func (s Servers) CheckResources(catalog *kind.Catalog) error {
	var known []string
	for _, k := range catalog.Kinds {
		known = append(known, k.Group+"/"+k.Plural)
	}
	for resource := range s {
		if name := resource.Group + "/" + resource.Resource; !slices.Contains(known, name) {
			return fmt.Errorf("--%s names %s, which this API lacks: it has %s", FlagName, name, printable.FirstFew(known))
		}
	}
	return nil
}

// Dial connects to the main etcd, which settings names, and to each other one. Resources
// with the same URLs share a client. An embedded main etcd takes no TLS files.
func (s Servers) Dial(ctx context.Context, settings storagebackend.TransportConfig, prefix layout.Prefix, mainIsEmbedded bool) (etcd.Clients, error) {
	mainSettings := settings
	if mainIsEmbedded {
		mainSettings.TrustedCAFile, mainSettings.CertFile, mainSettings.KeyFile = "", "", ""
	}
	main, err := etcd.Dial(ctx, mainSettings, prefix)
	if err != nil {
		return etcd.Clients{}, err
	}
	clients := etcd.Clients{Main: main, Overrides: map[schema.GroupResource]*clientv3.Client{}}
	byURLs := map[string]*clientv3.Client{}
	for resource, urls := range s {
		key := strings.Join(urls, ";")
		if settings.ServerList = urls; byURLs[key] == nil {
			if byURLs[key], err = etcd.Dial(ctx, settings, prefix); err != nil {
				clients.Close()
				return etcd.Clients{}, fmt.Errorf("--%s, for %s: %w", FlagName, resource, err)
			}
		}
		clients.Overrides[resource] = byURLs[key]
	}
	return clients, nil
}
