// Package check tests the versioning of any kind on any cluster, from a sample
// object. It needs only discovery and the ordinary verbs, so built-in, custom
// and aggregated kinds are all alike to it.
package check

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
)

// requestTimeout bounds each request, and each wait for the cluster to catch up.
const requestTimeout = 30 * time.Second

// ErrClusterScoped refuses a cluster-scoped sample that Options did not allow.
var ErrClusterScoped = errors.New("its copies would be live for the whole cluster")

// Options says where copies may be made.
type Options struct {
	// Namespace holds the copies. If it is empty, a temporary one does.
	Namespace string
	// ClusterScoped allows copies that no namespace can hold.
	ClusterScoped bool
	// Finalized allows samples that have finalizers.
	Finalized bool
	// Notices receives what the user should know meanwhile.
	Notices io.Writer
}

// ErrFinalized is for the export of an object after which a controller cleans up. Its copy would name the same disk or database.
var ErrFinalized = errors.New("removing a copy may make its controller delete what the live object uses")

// cluster holds the clients of one run.
type cluster struct {
	host      string
	discovery *discovery.DiscoveryClient
	dynamic   *dynamic.DynamicClient
}

// Run tests the kind of each sample, and removes what it made even if ctx ends
// first. A failed check is not an error. An error means that the run was not
// whole; the report then holds what was learned.
func Run(ctx context.Context, config *rest.Config, samples []*unstructured.Unstructured, options Options) (report Report, err error) {
	if i := slices.IndexFunc(samples, erasesDisk); i >= 0 {
		return report, fmt.Errorf("a copy of PersistentVolume %q could get its disk erased: set persistentVolumeReclaimPolicy to Retain in the sample", samples[i].GetName())
	}
	for _, sample := range samples {
		if finalizers := sample.GetFinalizers(); len(finalizers) > 0 && !options.Finalized {
			return report, fmt.Errorf("the sample %q has the finalizer %q, so %w", sample.GetName(), finalizers[0], ErrFinalized)
		}
	}
	c, err := connect(config, options.Notices)
	if err != nil {
		return report, err
	}
	subjects, err := c.discoverAll(ctx, samples, options.ClusterScoped)
	if err != nil {
		return report, err
	}
	w := newWorkspace(c, options.Namespace)
	announce(options.Notices, c.host, w, subjects)
	defer func() {
		if ctx.Err() != nil {
			err = errors.New("interrupted before the checks were done")
			_, _ = fmt.Fprintln(options.Notices, "Removing the copies.")
		}
		err = errors.Join(err, w.clear(context.WithoutCancel(ctx)))
	}()
	for _, s := range subjects {
		t := sampleRun{cluster: c, workspace: w, subject: s}
		checks, blocker := t.run(ctx)
		report.Checks = append(report.Checks, checks...)
		if blocker != nil {
			err = errors.Join(err, fmt.Errorf("%s was not fully tested: %s", s, escapeControls(blocker.Error())))
		}
	}
	return report, err
}

// erasesDisk reports whether removing a copy of sample could remove the disk that it names.
func erasesDisk(sample *unstructured.Unstructured) bool {
	policy, _, _ := unstructured.NestedString(sample.Object, "spec", "persistentVolumeReclaimPolicy")
	return sample.GetKind() == "PersistentVolume" && policy != "" && policy != "Retain"
}

func connect(config *rest.Config, notices io.Writer) (*cluster, error) {
	config = rest.CopyConfig(config)
	config.Timeout = requestTimeout
	// Requests go one at a time, which is limit enough.
	config.QPS = -1
	config.WarningHandler = rest.NewWarningWriter(notices, rest.WarningWriterOptions{Deduplicate: true})
	c := &cluster{host: config.Host}
	var err error
	if c.discovery, err = discovery.NewDiscoveryClientForConfig(config); err != nil {
		return nil, err
	}
	// Aggregated discovery leaves out a version that is down, which would hide it from the report.
	c.discovery.UseLegacyDiscovery = true
	c.dynamic, err = dynamic.NewForConfig(config)
	return c, err
}

func announce(notices io.Writer, host string, w *workspace, subjects []*subject) {
	for _, s := range subjects {
		place := "in the temporary namespace " + w.namespace
		if !s.home.resource.Namespaced {
			place = "cluster-wide"
		} else if !w.temporary {
			place = "in the namespace " + w.namespace
		}
		_, _ = fmt.Fprintf(notices, "This creates copies of %s, named %s-N, %s on %s, and then removes them.\n", s, w.prefix, place, host)
		if preferred := s.versions[0]; preferred != s.home {
			_, _ = fmt.Fprintf(notices, "Losses are judged at %s, the sample's version. A sample at %s may show more.\n", s.home.name, preferred.name)
		}
	}
}
