package cluster

import (
	"context"
	"fmt"
	"slices"

	"k8s.io/client-go/rest"

	"github.com/strata/strata/internal/servertest/ports"
)

// AddAPIServer starts one more kube-apiserver on the host's etcd, and returns it
// with the administrator's configuration for it.
func (h *Host) AddAPIServer(ctx context.Context) (*Process, *rest.Config, error) {
	port, err := ports.Free()
	if err != nil {
		return nil, nil, err
	}
	process, err := h.startTool("kube-apiserver", append(slices.Clone(h.apiServerArgs), fmt.Sprintf("--secure-port=%d", port)))
	if err != nil {
		return nil, nil, err
	}
	config := rest.CopyConfig(h.Config)
	config.Host = fmt.Sprintf("https://127.0.0.1:%d", port)
	client, err := rest.HTTPClientFor(config)
	if err != nil {
		return nil, nil, err
	}
	return process, config, process.WaitFor(ctx, answersOK(client, config.Host+"/readyz"))
}
