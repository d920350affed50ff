package cli

import (
	"errors"
	"fmt"

	"github.com/spf13/pflag"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
)

// kubeconfigFlags choose a cluster as kubectl's flags do.
type kubeconfigFlags struct{ path, context string }

func addKubeconfigFlags(fs *pflag.FlagSet) *kubeconfigFlags {
	f := &kubeconfigFlags{}
	fs.StringVar(&f.path, "kubeconfig", "", "The cluster, if not that of $KUBECONFIG, ~/.kube/config or this pod.")
	fs.StringVar(&f.context, "context", "", "The kubeconfig's context to use.")
	return f
}

func (f *kubeconfigFlags) config() (*rest.Config, error) {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath = f.path
	config, err := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, &clientcmd.ConfigOverrides{CurrentContext: f.context}).ClientConfig()
	if clientcmd.IsEmptyConfig(err) {
		return nil, errors.New("no cluster is named: give --kubeconfig, or set KUBECONFIG")
	} else if err != nil {
		return nil, fmt.Errorf("cannot use the kubeconfig: %w", err)
	}
	return config, nil
}
