package status

import (
	"cmp"
	"strconv"
	"strings"
	"time"

	"github.com/strata/strata/internal/etcd/liveservers"
	"github.com/strata/strata/internal/kind"
)

// callerRows lists the callers of every version but the preferred one.
func (c *Resource) callerRows(k *kind.Kind, servers []liveservers.Server) [][]string {
	rows := [][]string{{"CALLED", "BY", "VERBS", "REQUESTS", "LAST SEEN", "USER AGENT"}}
	preferred := liveservers.Preferred(servers, k, "")
	for _, caller := range c.Callers {
		if caller.Version != preferred {
			rows = append(rows, []string{
				caller.Version, caller.User, strings.Join(caller.Verbs, ","), strconv.FormatInt(caller.Requests, 10),
				caller.LastSeen.Format(time.RFC3339), cmp.Or(caller.UserAgent, "-"),
			})
		}
	}
	return rows
}
