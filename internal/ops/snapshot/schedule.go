package snapshot

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/strata/strata/internal/etcd"
	"github.com/strata/strata/internal/etcd/layout"
)

const (
	// Latest is the link to the newest snapshot in a schedule's folder.
	Latest = "latest.db"
	// fileLayout names the others by their time, so that they sort by age.
	fileLayout = "2006-01-02T150405Z.db"
	// saveTimeout frees a schedule from an etcd that stops answering.
	saveTimeout = time.Hour
)

// Schedule saves snapshots to a folder, which no other schedule may use.
type Schedule struct {
	Origin Origin
	Dir    string
	Every  time.Duration
	// Keep is how many of the newest stay.
	Keep int
	Log  *slog.Logger
}

// Run goes on until ctx ends. The folder tells when a snapshot is due, so
// restarts neither skip one nor push the older ones out.
func (s Schedule) Run(ctx context.Context) error {
	if err := os.MkdirAll(s.Dir, 0o700); err != nil {
		return err
	}
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		attempt, cancel := context.WithTimeout(ctx, saveTimeout)
		defer cancel()
		if err := errors.Join(s.saveIfDue(attempt), s.record(attempt)); err != nil && ctx.Err() == nil {
			s.Log.Error("The scheduled snapshot failed, and will be tried again", "err", err)
		}
	}, min(s.Every/10, time.Minute))
	return nil
}

// list returns the folder's snapshots, oldest first, the time of the last, and what killed runs have left.
func (s Schedule) list() (names []string, newest time.Time, drafts []string, err error) {
	entries, err := os.ReadDir(s.Dir)
	newest = time.Unix(0, 0)
	for _, entry := range entries {
		name, _, isDraft := strings.Cut(entry.Name(), draftMark)
		if taken, err := time.Parse(fileLayout, name); err == nil && isDraft {
			drafts = append(drafts, entry.Name())
		} else if err == nil {
			names, newest = append(names, name), taken
		}
	}
	return names, newest, drafts, err
}

func (s Schedule) saveIfDue(ctx context.Context) error {
	names, newest, drafts, err := s.list()
	if err := errors.Join(err, s.remove(drafts)); err != nil || time.Since(newest) < s.Every {
		return err
	}
	name := time.Now().UTC().Format(fileLayout)
	size, err := s.Origin.Save(ctx, filepath.Join(s.Dir, name))
	if err != nil {
		return err
	}
	link := filepath.Join(s.Dir, name+draftMark)
	if err := errors.Join(os.Symlink(name, link), os.Rename(link, filepath.Join(s.Dir, Latest))); err != nil {
		return err
	}
	// The older snapshots may go only once the disk has the new one and its link.
	if err := syncDir(s.Dir); err != nil {
		return err
	}
	names = append(names, name)
	surplus := max(0, len(names)-s.Keep)
	s.Log.Info("Saved a snapshot", "bytes", size, "kept", strings.Join(names[surplus:], " "))
	return s.remove(names[:surplus])
}

func (s Schedule) remove(names []string) (err error) {
	for _, name := range names {
		err = errors.Join(err, os.Remove(filepath.Join(s.Dir, name)))
	}
	return err
}

// Progress is what a schedule tells the servers, for their metrics.
type Progress struct {
	// Last is the start of 1970 until there is a snapshot.
	Last  time.Time
	Every time.Duration
}

// progressFormat has both in seconds. It is short enough for a full bundled etcd to take.
const progressFormat = "%d %d"

func (s Schedule) record(ctx context.Context) error {
	_, newest, _, err := s.list()
	if err != nil {
		return err
	}
	key, value := s.Origin.Prefix.Snapshots(), fmt.Sprintf(progressFormat, newest.Unix(), int64(s.Every.Seconds()))
	current, err := etcd.Lookup(ctx, etcd.NewSource(s.Origin.Clients.Main), key)
	if err == nil && string(current.GetValue()) != value {
		_, err = s.Origin.Clients.Main.Put(ctx, key, value)
	}
	return err
}

// ReadProgress returns nil if no schedule has run.
func ReadProgress(ctx context.Context, client *clientv3.Client, prefix layout.Prefix) (*Progress, error) {
	kv, err := etcd.Lookup(ctx, etcd.NewSource(client), prefix.Snapshots())
	if kv == nil {
		return nil, err
	}
	var last, every int64
	if _, err := fmt.Sscanf(string(kv.Value), progressFormat, &last, &every); err != nil {
		return nil, fmt.Errorf("reading %s: %w", prefix.Snapshots(), err)
	}
	return &Progress{Last: time.Unix(last, 0), Every: time.Duration(every) * time.Second}, nil
}
