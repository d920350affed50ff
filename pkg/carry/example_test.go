package carry_test

import (
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/strata/strata/pkg/carry"
)

// The hub has many paths, and an old version shows only the first.
func Example() {
	type hub struct {
		metav1.ObjectMeta
		Paths []string
	}
	type view struct {
		metav1.ObjectMeta
		Path string
	}
	type hidden struct {
		LaterPaths []string `json:"spec.paths[1:],omitempty"`
	}
	carrier := carry.Spec[hidden]("backups.example.com")

	toView := func(in *hub, out *view) error {
		out.ObjectMeta, out.Path = in.ObjectMeta, in.Paths[0]
		return carrier.Put(out, hidden{LaterPaths: in.Paths[1:]})
	}
	toHub := func(in *view, out *hub) error {
		out.ObjectMeta = in.ObjectMeta
		h, err := carrier.Take(out)
		out.Paths = append([]string{in.Path}, h.LaterPaths...)
		return err
	}

	var old view
	if err := toView(&hub{Paths: []string{"/srv", "/etc"}}, &old); err != nil {
		panic(err)
	}
	fmt.Println(old.Path, old.Annotations)

	old.Path = "/home"
	var back hub
	if err := toHub(&old, &back); err != nil {
		panic(err)
	}
	fmt.Println(back.Paths, back.Annotations)
	// Output:
	// /srv map[backups.example.com/carried-spec:{"format":1,"fields":{"spec.paths[1:]":["/etc"]}}]
	// [/home /etc] map[]
}
