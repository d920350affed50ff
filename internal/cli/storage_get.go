package cli

import (
	"cmp"
	"context"
	"fmt"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/strata/strata/internal/etcd"
	"github.com/strata/strata/internal/etcd/liveservers"
	"github.com/strata/strata/internal/etcd/stored"
	"github.com/strata/strata/internal/kind"
	"github.com/strata/strata/internal/ops/dump"
	"github.com/strata/strata/internal/support/printable"
)

type getCommand struct {
	*cobra.Command
	namespace, version string
	format             *outputFormat
}

func newGetCommand(catalog *kind.Catalog) *cobra.Command {
	c := &getCommand{Command: &cobra.Command{
		Use:   "get RESOURCE [NAME]",
		Short: "Print objects as they are stored, or converted",
		Long: `Print objects as they are stored, after decryption, or converted to a version.

Without NAME it prints a List of every object, from all namespaces unless -n is
given. With NAME the namespace defaults to "default". Unreadable values are named
on standard error and make it exit 1.`,
		Example: examples(catalog, `
			{name} storage get {plural}
			{name} storage get {plural} example -n team-a --as-version {newest} -o json

			# See one object as a backup has it
			{name} storage get {plural} example --snapshot backup.db`),
		Args:              cobra.RangeArgs(1, 2),
		ValidArgsFunction: completeResources(catalog),
	}}
	flags := addStorageFlags(c.Command, catalog).withSnapshot()
	c.format = addOutputFlag(c.Command, "yaml", "json")
	c.Flags().StringVarP(&c.namespace, "namespace", "n", "", "The namespace to read from.")
	c.Flags().StringVar(&c.version, "as-version", "", "Convert to this version, served or not.")
	c.RunE = func(_ *cobra.Command, args []string) error {
		return flags.withStore(func(ctx context.Context, store etcd.Store, _ *liveservers.Registry) error {
			k, err := store.Catalog.Find(args[0])
			if err != nil {
				return usageError{err}
			}
			if err := cmp.Or(checkVersionFlag("as-version", c.version, k), flags.checkHeld(ctx, store, k)); err != nil {
				return err
			}
			if k.ClusterScoped && c.namespace != "" {
				return usageErrorf("%s have no namespace: leave out -n", k.Plural)
			}
			if len(args) == 2 {
				return c.printOne(ctx, store.Resource(k), args[1])
			}
			return c.printAll(ctx, store.Resource(k))
		})
	}
	return c.Command
}

func (c *getCommand) printOne(ctx context.Context, r etcd.Resource, name string) error {
	key := r.Objects + name
	if !r.Kind.ClusterScoped {
		key = r.Objects + cmp.Or(c.namespace, metav1.NamespaceDefault) + "/" + name
	}
	v, err := r.Get(ctx, key)
	if err != nil {
		return err
	}
	if v == nil {
		return fmt.Errorf("missing: etcd has no key %s; check the name, -n and --etcd-prefix", printable.Word(key))
	}
	document, err := c.document(r, *v)
	if err != nil {
		return err
	}
	return dump.Object(c.OutOrStdout(), dump.Format(c.format.String()), document)
}

func (c *getCommand) printAll(ctx context.Context, r etcd.Resource) error {
	prefix := r.Objects
	if c.namespace != "" {
		prefix += c.namespace + "/"
	}
	list := dump.NewList(c.OutOrStdout(), dump.Format(c.format.String()))
	var finding error
	found := false
	err := r.Each(ctx, prefix, r.Read, func(v etcd.Value) error {
		found = true
		document, err := c.document(r, v)
		if err != nil {
			note(c.Command, "%v", err)
			finding = errFinding
			return nil
		}
		return list.Add(document)
	})
	if err != nil {
		return err
	}
	if !found {
		note(c.Command, "No objects were found under %s. If there should be some, check -n and --etcd-prefix.", printable.Word(prefix))
	}
	return cmp.Or(list.Close(), finding)
}

// document returns the JSON to print for a value.
func (c *getCommand) document(r etcd.Resource, v etcd.Value) ([]byte, error) {
	if v.Err != nil {
		return nil, fmt.Errorf("%s: %w", printable.Word(v.Key), v.Err)
	}
	version := cmp.Or(c.version, v.Version)
	if version == v.Version && (r.Kind.Definition == nil || len(v.UnknownFields) > 0) {
		return stored.WithoutName(v.JSON), nil
	}
	if len(v.UnknownFields) > 0 {
		note(c.Command, "%s: converted without its %s", printable.Word(v.Key), v.DescribeUnknown())
	}
	// The view is one that a create takes. A stored value's own carriers may rest on earlier files.
	view, err := r.Kind.View(v.Hub, version)
	if err != nil {
		return nil, err
	}
	return kind.Marshal(view)
}
