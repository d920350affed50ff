package storage

import (
	"testing"
	"testing/fstest"

	"github.com/strata/strata/pkg/apiserver"
	"github.com/strata/strata/pkg/crd"
)

type timedGadget struct {
	Spec struct {
		A string `json:"a,omitempty"`
		T *int   `json:"t,omitempty"`
	} `json:"spec"`
}

func scaling(by func(int) int) func(in, out *timedGadget) error {
	return func(in, out *timedGadget) error {
		if *out = *in; in.Spec.T != nil {
			out.Spec.T = new(by(*in.Spec.T))
		}
		return nil
	}
}

func (f gadgetFiles) program(steps ...crd.Step) apiserver.API {
	f.steps = ""
	return apiserver.API{Name: "gadgets", Resources: crd.Resources(fstest.MapFS{"gadgets.yaml": {Data: []byte(f.text())}}, steps...)}
}

func TestAValueOutlivesAStepInGo(t *testing.T) {
	atEachStorageVersion(t, withoutMinutes.versions(), func(s site, storing string) {
		s = s.build(withMinutes.program(crd.Funcs("gadgets."+gadgetGroup, "v2", "v3",
			scaling(func(t int) int { return t * 60 }), scaling(func(t int) int { return t / 60 }))))
		server := s.serve(storing)
		server.createGadget("v3", "g", "t: 600")
		server.showsGadget("v2", "g", "t: 10")
		s.run("retire", "gadgets", "v2", askNobody).exits(0)
		server.Stop()

		s = s.build(withoutMinutes.program())
		server = s.serve(storing)
		server.showsGadget("v3", "g", "t: 600")
		server.editGadget(v1, "g", "a: edited")
		server.showsGadget("v3", "g", "a: edited, t: 600")
	})
}
