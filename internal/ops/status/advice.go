package status

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/strata/strata/internal/etcd"
	"github.com/strata/strata/internal/etcd/callers"
	"github.com/strata/strata/internal/etcd/liveservers"
	"github.com/strata/strata/internal/support/printable"
)

// advisor puts one resource's count into words.
type advisor struct {
	report   *Report
	count    *Resource
	resource etcd.Resource
	servers  []liveservers.Server
	// refused means that this is not the store that the servers' cluster knows.
	refused bool
}

func (a advisor) say(format string, args ...any) {
	a.count.Advice = append(a.count.Advice, fmt.Sprintf(format, args...))
}

func (a advisor) command(args string) string {
	return "'" + a.report.store.Catalog.Name + " storage " + args + "'"
}

// name is the resource as commands and flags take it.
func (a advisor) name() string { return a.report.store.Catalog.ShortestName(a.resource.Kind) }

func (a advisor) advise() {
	if a.refused {
		a.say("The servers refuse this store, as their cluster knows another. Give them the right etcd, or run %s, or %s to take it as it is.",
			a.command("recover --from SNAPSHOT"), a.command("accept"))
		return
	}
	if a.report.empty() {
		a.say("No objects were found under %s: etcd is empty, or the prefix is wrong. Check --etcd-prefix; this count supports no decision.", printable.String(a.resource.Objects))
		return
	}
	if n := len(a.count.Unreadable); n > 0 {
		a.say("Repair first: %s cannot be read, and a server that cannot read one fails every list. Give the missing key or build, or run %s, or with no snapshot %s.",
			printable.Count(n, "value"), a.command("recover "+a.name()+" NAME --from SNAPSHOT"), a.command("quarantine KEY"))
	}
	if n := len(a.count.Unconvertible); n > 0 {
		a.say("A converter fails on %s. The values are intact: correct the converter, or go back to the build that wrote them.", printable.Count(n, "object"))
	}
	if n := len(a.count.UnknownFields); n > 0 {
		a.say("The unknown fields of %s are kept. Put them back in the definition, or remove them with %s.",
			printable.Count(n, "object"), a.command("migrate "+a.name()+" --drop-unknown-fields"))
	}
	if n := a.count.lostDefinition; n > 0 {
		a.say("etcd has lost the definition that wrote %s, so other versions may show them wrongly. Start a server once with the files that wrote them and then restart the others, or run %s to keep them as they read now.",
			printable.Count(n, "object"), a.command("migrate "+a.name()))
	}
	if a.report.full {
		a.say("etcd is full, so running servers may be missing here, and this count supports no decision. Delete objects or raise its quota first.")
		return
	}
	if a.count.callersLost {
		a.say("No callers are shown: %v.", callers.ErrDamaged)
	}
	a.adviseMigration()
	if len(a.count.Unreadable)+len(a.count.Unconvertible) == 0 {
		a.adviseVersions()
		a.adviseKeys()
	}
}

func (a advisor) adviseMigration() {
	k := a.resource.Kind
	name := a.name()
	target, err := liveservers.Agreed(a.servers, a.count.Resource)
	switch {
	case err != nil:
		a.say("Finish the rollout before migrating: %v.", err)
	case target == nil:
		if n := a.count.Pending(k.StorageVersion); n > 0 {
			a.say("No server is running. To rewrite %s to %s, the default storage version, run %s.",
				printable.Count(n, "object"), k.StorageVersion, a.command("migrate "+name+" --to "+k.StorageVersion))
		}
	case a.servers[0].Resources[a.count.Resource].Definition != k.SourceDigest():
		a.say("The live servers have another definition of %s, so this count shows what would hold after a rollout.", a.count.Resource)
	case target.Key != a.resource.Keyring.WriteKey():
		a.say("The servers write %s, which is not this command's key: give it their --encryption-provider-config.", target)
	case a.count.Pending(target.Version) > 0:
		a.say("Run %s to rewrite %s to %s.", a.command("migrate "+name), printable.Count(a.count.Pending(target.Version), "object"), target)
	case len(a.count.Unreadable) == 0:
		a.say("Nothing to migrate: every object is stored at %s, as the servers write it.", target)
	}
}

func (a advisor) adviseVersions() {
	k := a.resource.Kind
	for _, version := range slices.Backward(k.VersionNames()) {
		switch uses := a.uses(version); {
		case version == k.StorageVersion:
			// Nobody retires the version that the build stores by default.
		case len(uses) > 0:
			a.say("%s is still in use: %s.", version, strings.Join(uses, "; "))
		default:
			a.count.Retirable = append(a.count.Retirable, version)
			a.say("%s can be retired: no object, quarantined value, field manager or live server uses it.", version)
		}
	}
}

// uses lists what keeps a version in the build, in the order in which to end it.
func (a advisor) uses(version string) []string {
	k := a.resource.Kind
	served := a.countServers(func(r liveservers.Resource) bool { return slices.Contains(r.ServedVersions, version) })
	retire := a.command("retire " + a.name() + " " + version)
	var uses []string
	note := func(n int, noun, format string, args ...any) {
		if n > 0 {
			uses = append(uses, fmt.Sprintf(format, append([]any{printable.Count(n, noun)}, args...)...))
		}
	}
	note(a.countServers(func(r liveservers.Resource) bool { return r.StorageVersion == version }),
		"live server", "written by %s (restart with --storage-version %s=%s)", a.name(), k.StorageVersion)
	note(a.count.StoredVersions[version], "object", "the stored version of %s")
	note(a.count.ManagerVersions[version], "object", "used by field managers of %s (run %s)", retire)
	if k.Source == nil {
		note(a.count.outdated, "object", "its step in Go may be needed to read %s (run %s)", retire)
	}
	if served > 0 {
		note(len(callers.After(a.count.Callers, version, time.Now().Add(-24*time.Hour))), "client", "called by %s in the last 24 hours")
	}
	note(a.countQuarantined(func(q Quarantined) bool { return q.Version == version || q.sealed }),
		"quarantined value", "may be needed for %s (release or discard)")
	note(served, "live server", "served by %s (when %s finds nothing in the way, restart with --runtime-config %s=false)", retire, k.GroupVersion(version))
	return uses
}

func (a advisor) adviseKeys() {
	for _, key := range a.resource.Keyring.Keys[1:] {
		written := a.countServers(func(r liveservers.Resource) bool { return r.WriteKey.Name == key.Name })
		quarantined := a.countQuarantined(func(q Quarantined) bool { return q.EncryptionKey == key.Name })
		if objects := a.count.EncryptionKeys[key.Name]; objects+written+quarantined > 0 {
			a.say("The key %s is still in use, by %s, %s and %s.", key.Name,
				printable.Count(objects, "object"), printable.Count(quarantined, "quarantined value"), printable.Count(written, "live server"))
		} else {
			a.say("The key %s can be removed for this resource: nothing in etcd uses it, though older snapshots may.", key.Name)
		}
	}
}

func (a advisor) countServers(matches func(liveservers.Resource) bool) int {
	return countFunc(a.servers, func(s liveservers.Server) bool { return matches(s.Resources[a.count.Resource]) })
}

func (a advisor) countQuarantined(matches func(Quarantined) bool) int {
	return countFunc(a.count.Quarantined, matches)
}

func countFunc[T any](items []T, matches func(T) bool) int {
	n := 0
	for _, item := range items {
		if matches(item) {
			n++
		}
	}
	return n
}
