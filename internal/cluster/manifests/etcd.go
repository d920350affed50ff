package manifests

import (
	"fmt"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/strata/strata/internal/cluster/certsecret"
)

// etcdMember is a pod of the bundled etcd, and the Service of the same name that
// leads to it alone. A headless Service would do for all, but neither a Service
// nor a StatefulSet can be changed to one on the way from one member to three.
type etcdMember struct{ Name, Host string }

func (p *plan) bundleEtcd() {
	p.EtcdTLSSecret = p.Name + "-etcd"
	p.EtcdRules = []rbacv1.PolicyRule{certsecret.Rule(p.EtcdTLSSecret)}
	if p.EtcdReplicas == 1 {
		p.EtcdServers = []string{"https://" + p.Name + "-etcd." + p.Namespace + ".svc:2379"}
		return
	}
	// A server that is connected to each member needs no time to fail over.
	for i := range p.EtcdReplicas {
		name := fmt.Sprint(p.Name, "-etcd-", i)
		member := etcdMember{Name: name, Host: name + "." + p.Namespace + ".svc"}
		p.EtcdMembers = append(p.EtcdMembers, member)
		p.EtcdServers = append(p.EtcdServers, "https://"+member.Host+":2379")
	}
}

// EtcdHosts is the value of the bundled etcd's --members.
func (p plan) EtcdHosts() string {
	var hosts []string
	for _, member := range p.EtcdMembers {
		hosts = append(hosts, member.Host)
	}
	return strings.Join(hosts, ",")
}
