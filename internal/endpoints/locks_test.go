package endpoints

import (
	"context"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
)

func TestTurns(t *testing.T) {
	writers := objectLocks{queues: map[types.NamespacedName]*queue{}}
	take := func(namespace, name string) func() {
		leave, err := writers.lock(t.Context(), namespace, name)
		if err != nil {
			t.Fatal(err)
		}
		return leave
	}
	// The second gets its turn although the first never ends its own, as when it waits for a webhook.
	leaves := []func(){take("a", "one"), take("b", "one"), take("a", "one")}

	busy := writers.count(types.NamespacedName{Name: "busy"}, 0)
	busy.held <- struct{}{}
	writers.queues[types.NamespacedName{Name: "busy"}] = busy
	gone, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := writers.lock(gone, "", "busy"); !apierrors.IsTimeout(err) {
		t.Errorf("a writer whose turn did not come got %v", err)
	}
	for _, leave := range leaves {
		leave()
	}
	if len(writers.queues) > 0 {
		t.Errorf("queues are left behind: %v", writers.queues)
	}
}
