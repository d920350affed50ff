package apitest

import (
	"encoding/json"
	"fmt"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/strata/strata/internal/authoring/arbitrary"
	"github.com/strata/strata/internal/carrier"
	"github.com/strata/strata/internal/kind"
	"github.com/strata/strata/internal/kind/viewdiff"
)

// repeats is how often a conversion runs again. Over many objects, that finds a range over a map.
const repeats = 2

type converter func(kind.Object) (kind.Object, error)

// convert runs a conversion on a copy of in, and checks that it is a pure function.
func (p *proof) convert(from, to string, in kind.Object, run converter) (kind.Object, error) {
	where := from + " → " + to
	input := deepCopy(in)
	out, err := run(input)
	if err != nil {
		return nil, err
	}
	p.same(where+" changes its input", in, input)
	out = deepCopy(out)
	for range repeats {
		again, err := run(deepCopy(in))
		if err != nil {
			return nil, err
		}
		p.same(where+" is not deterministic", out, again)
	}
	return out, nil
}

func (p *proof) toView(hub kind.Object, version string) (kind.Object, error) {
	return p.convert("hub", version, hub, func(in kind.Object) (kind.Object, error) { return p.Kind.View(in, version) })
}

// checkView shows that what a client sends is what it reads back.
func (p *proof) checkView(view kind.Object, version string) error {
	hub, err := p.convert(version, "hub", view, p.Kind.Hub)
	if err != nil {
		return err
	}
	back, err := p.toView(hub, version)
	if err != nil {
		return err
	}
	carrier.Strip(back, p.Kind.Group)
	for _, d := range p.compare(view, back) {
		if !d.filledIn {
			p.fail(trip(version, "hub"), d.path, d.problem)
		}
	}
	return nil
}

// checkHub shows that a version can store an object and write it back. Each
// step runs only if the simpler one before it held, so a fault is named once.
func (p *proof) checkHub(hub kind.Object, version string, coverage *arbitrary.Coverage) error {
	where := trip("hub", version)
	view, err := p.toView(hub, version)
	if err != nil {
		return err
	}
	if coverage != nil {
		content, err := viewdiff.Tree(view)
		if err != nil {
			return err
		}
		coverage.Record(content)
	}
	back, err := p.convert(version, "hub", view, p.Kind.Hub)
	if err != nil || !p.same(where, hub, back) {
		return err
	}
	for _, way := range []struct {
		name string
		run  converter
	}{
		{"as JSON with defaults", func(view kind.Object) (kind.Object, error) { return p.throughJSON(view, version) }},
		{"as protobuf with defaults", func(view kind.Object) (kind.Object, error) { return p.throughProtobuf(view, version) }},
		{"as an update", func(view kind.Object) (kind.Object, error) { return p.throughUpdate(view, version, hub) }},
		{"in a list", func(view kind.Object) (kind.Object, error) { return p.throughList(view, version, hub) }},
	} {
		back, err := way.run(deepCopy(view))
		if err != nil {
			return fmt.Errorf("%s: %w", way.name, err)
		}
		if !p.same(where+" "+way.name, hub, back) {
			break
		}
	}
	return nil
}

// throughJSON is what storage does: a version's defaults run on every read.
func (p *proof) throughJSON(view kind.Object, version string) (kind.Object, error) {
	text, err := json.Marshal(view)
	if err != nil {
		return nil, err
	}
	return p.Kind.Unmarshal(text, version)
}

// protoMessage is a type with generated protobuf code. Embedding does not supply
// these methods: those of TypeMeta and ObjectMeta cancel out.
type protoMessage interface {
	Marshal() ([]byte, error)
	Unmarshal([]byte) error
}

func (p *proof) throughProtobuf(view kind.Object, version string) (kind.Object, error) {
	message, ok := view.(protoMessage)
	if !ok {
		return p.Kind.Hub(view)
	}
	encoded, err := message.Marshal()
	if err != nil {
		return nil, err
	}
	decoded := p.Kind.NewView(version)
	if err := decoded.(protoMessage).Unmarshal(encoded); err != nil {
		return nil, err
	}
	p.Kind.Default(decoded)
	return p.Kind.Hub(decoded)
}

// throughUpdate writes a view back without its carriers.
func (p *proof) throughUpdate(view kind.Object, version string, hub kind.Object) (kind.Object, error) {
	carrier.Strip(view, p.Kind.Group)
	stored := deepCopy(hub)
	back, err := p.Kind.Restore(view, version, stored)
	p.same(version+" → hub changes the object that it replaces", hub, stored)
	return back, err
}

// throughList catches a list conversion that goes around its items' own. Only Go types have one.
func (p *proof) throughList(view kind.Object, version string, hub kind.Object) (kind.Object, error) {
	if p.crd != nil {
		return hub, nil
	}
	hubs := p.Kind.NewList()
	if err := meta.SetList(hubs, []runtime.Object{deepCopy(hub)}); err != nil {
		return nil, err
	}
	views, err := p.catalog.Scheme.Scheme.ConvertToVersion(hubs, p.Kind.GroupVersion(version))
	if err != nil {
		return nil, err
	}
	item, err := onlyItem(views)
	if err != nil {
		return nil, err
	}
	p.same("hub → "+version+" differs in a list", view, item)
	hubs = p.Kind.NewList()
	if err := p.catalog.Scheme.Convert(views, hubs, nil); err != nil {
		return nil, err
	}
	return onlyItem(hubs)
}

func onlyItem(list runtime.Object) (kind.Object, error) {
	items, err := meta.ExtractList(list)
	if err != nil {
		return nil, err
	}
	if len(items) != 1 {
		return nil, fmt.Errorf("a list of one object became a list of %d", len(items))
	}
	return items[0].(kind.Object), nil
}
