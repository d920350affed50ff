package bundledetcd

import (
	"cmp"
	"fmt"
	"strconv"

	"github.com/strata/strata/internal/etcd/embedded"
)

// quotaFile holds the last quota that a member was given, in bytes.
const quotaFile = "quota"

// quota returns the first that is set of the flag, the folder's record, the other
// members' quota and the default, and records it in the folder. So a quota outlasts
// both an upgrade that does not name it and the loss of a volume.
func (m *member) quota(ofOthers int64) (int64, error) {
	text, err := m.folder.ReadFile(quotaFile)
	if err != nil {
		return 0, err
	}
	recorded, err := strconv.ParseInt(cmp.Or(string(text), "0"), 10, 64)
	if err != nil && m.Quota == 0 {
		return 0, fmt.Errorf("%s is damaged (%w): apply the manifests with --data-quota", m.folder.Path(quotaFile), err)
	}
	chosen := cmp.Or(m.Quota, recorded, ofOthers)
	m.peers.quota.Store(chosen)
	if chosen != recorded {
		err = m.folder.WriteFile(quotaFile, strconv.AppendInt(nil, chosen, 10))
	}
	return cmp.Or(chosen, embedded.DefaultQuota), err
}
