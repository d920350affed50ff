package server_test

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/strata/strata/internal/servertest"
	"github.com/strata/strata/internal/servertest/pooltest"
)

func TestAForgottenFlagNeverShowsAnEmptyStore(t *testing.T) {
	t.Parallel()
	for flag, remedy := range map[string]string{
		servertest.StartEtcd(t).Flag(): "give the --etcd-servers",
		"--etcd-prefix=/team/a":        "give --etcd-prefix=/team/a/,",
	} {
		s := servertest.Start(t, pooltest.API(), flag)
		expect(t, s, create("pool", "image"), http.StatusCreated)
		// The first refusal must leave nothing that lets the second start pass.
		for range 2 {
			mentions(t, fmt.Sprint(s.TryStart()), remedy)
		}
		s.Restart(flag)
		expect(t, s, get(pools("v1")+"/pool"), http.StatusOK)
		s.Stop()
	}
}
