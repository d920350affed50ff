package server

import (
	"context"
	"fmt"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/util/version"

	"github.com/strata/strata/internal/etcd/kine"
)

// versionTimeout is how long a member that is down holds up a start.
const versionTimeout = 2 * time.Second

// checkEtcdVersion refuses an etcd that has too old a member. The storage
// commands do not, so that its data can still be saved.
func (s *instance) checkEtcdVersion(ctx context.Context) error {
	for _, client := range s.clients.All() {
		if err := s.checkVersionOf(ctx, client); err != nil {
			return err
		}
	}
	return nil
}

func (s *instance) checkVersionOf(ctx context.Context, client *clientv3.Client) error {
	// kine reports whichever version it is told to.
	if s.isEmbedded(client) || kine.Adapted(client) {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, versionTimeout)
	defer cancel()
	var members errgroup.Group
	for _, endpoint := range client.Endpoints() {
		members.Go(func() error {
			status, _ := client.Status(ctx, endpoint)
			if status == nil {
				return nil
			}
			if olderThan(status.Version, "3.4.29", "3.5.11") {
				return fmt.Errorf("etcd at %s is version %s, and Kubernetes' storage layer needs 3.4.29, 3.5.11 or later: upgrade it, or move its data with '%s storage snapshot', which still works",
					endpoint, status.Version, s.catalog.Name)
			}
			if olderThan(status.Version, "3.4.31", "3.5.13") {
				s.log.Warn("Watch-lists need etcd 3.4.31, 3.5.13 or later, so clients will fall back to lists", "endpoint", endpoint, "version", status.Version)
			}
			return nil
		})
	}
	return members.Wait()
}

// olderThan compares a release with the least of its own line, 3.4 or 3.5.
func olderThan(release, least34, least35 string) bool {
	v, err := version.ParseGeneric(release)
	if err != nil {
		return false
	}
	if v.AtLeast(version.MajorMinor(3, 5)) {
		return v.LessThan(version.MustParseGeneric(least35))
	}
	return v.LessThan(version.MustParseGeneric(least34))
}
