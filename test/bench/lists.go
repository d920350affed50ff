package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"net/url"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/strata/strata/pkg/apis/workloads/v1beta1"
)

const (
	protobuf = runtime.ContentTypeProtobuf
	table    = "application/json;as=Table;v=v1;g=meta.k8s.io"

	// decodedBytes is how much of a list is compared with what was written. Of the
	// rest only the names are, as decoding it takes more CPU than serving it.
	decodedBytes = 8 << 20
)

var nameMarker = []byte(`"name":"` + namePrefix)

type selector int

const (
	everything selector = iota
	byLabel
	byField
)

// listing is one way to list. A selector picks the team of the first object, and pages have kubectl's size.
type listing struct {
	selector            selector
	paged, uncompressed bool
	accept              string
}

func warmList(l listing) func(*trial, context.Context) error {
	return func(t *trial, ctx context.Context) error {
		if _, err := t.fetch(ctx, l); err != nil {
			return err
		}
		for n := range t.lists {
			if err := t.measureList(ctx, l, n == 0); err != nil {
				return err
			}
		}
		return nil
	}
}

func (t *trial) coldList(ctx context.Context) error {
	return t.measureList(ctx, listing{uncompressed: true}, true)
}

func (t *trial) listChanged(ctx context.Context) error {
	all := listing{uncompressed: true}
	if _, err := t.fetch(ctx, all); err != nil {
		return err
	}
	// The changes take far longer than the list, so there are fewer rounds.
	for range min(t.lists, 3) {
		if _, err := spread(ctx, t.connections, t.someObjects(t.objects/10), t.patchRelease); err != nil {
			return err
		}
		if err := t.measureList(ctx, all, true); err != nil {
			return err
		}
	}
	return nil
}

// measureList checks the names in the answer, and with checkContent more than those.
func (t *trial) measureList(ctx context.Context, l listing, checkContent bool) error {
	var pages [][]byte
	if err := t.once(func() (err error) {
		pages, err = t.fetch(ctx, l)
		return err
	}); err != nil {
		return err
	}
	want := numbers(0, len(t.states))
	if l.selector != everything {
		want = slices.DeleteFunc(want, func(i int) bool { return team(i) != team(0) })
	}
	if l.accept == protobuf {
		return t.checkProtobuf(pages[0])
	}
	if err := checkOrder(pages, want); err != nil || !checkContent {
		return err
	}
	if l.accept == table {
		return t.checkRows(pages[0])
	}
	return t.checkItems(pages[0], want)
}

// fetch returns the pages of a list. They last until the next call.
func (t *trial) fetch(ctx context.Context, l listing) (pages [][]byte, err error) {
	query := url.Values{}
	switch l.selector {
	case byLabel:
		query.Set("labelSelector", "team="+team(0))
	case byField:
		query.Set("fieldSelector", t.subject.teamField+"="+team(0))
	}
	request := call{accept: l.accept, uncompressed: l.uncompressed}
	if !l.paged {
		request.path, request.buffer = t.subject.collection()+"?"+query.Encode(), t.listBuffer
		t.listBuffer, err = t.send(ctx, request)
		return [][]byte{t.listBuffer}, err
	}
	query.Set("limit", "500")
	for {
		request.path = t.subject.collection() + "?" + query.Encode()
		page, err := t.send(ctx, request)
		if err != nil {
			return nil, err
		}
		pages = append(pages, page)
		meta, err := listMeta(page)
		if err != nil || meta.Continue == "" {
			return pages, err
		}
		query.Set("continue", meta.Continue)
	}
}

func listMeta(page []byte) (metav1.ListMeta, error) {
	var list struct{ Metadata metav1.ListMeta }
	err := json.Unmarshal(page, &list)
	return list.Metadata, err
}

// checkOrder expects the names of exactly these objects in the pages, in this order.
func checkOrder(pages [][]byte, want []int) error {
	count := 0
	for _, rest := range pages {
		for at := bytes.Index(rest, nameMarker); at >= 0; at = bytes.Index(rest, nameMarker) {
			rest = rest[at+len(nameMarker)-len(namePrefix):]
			if count < len(want) && !bytes.HasPrefix(rest, []byte(objectName(want[count])+`"`)) {
				return fmt.Errorf("the list has %.14s where %s belongs", rest, objectName(want[count]))
			}
			count++
		}
	}
	if count != len(want) {
		return fmt.Errorf("the list has %d items, not %d", count, len(want))
	}
	return nil
}

func (t *trial) checkItems(page []byte, want []int) error {
	_, items, found := bytes.Cut(page, []byte(`"items":`))
	stream := json.NewDecoder(bytes.NewReader(items))
	if _, err := stream.Token(); err != nil || !found {
		return fmt.Errorf("not a list: %.500s", page)
	}
	for n := 0; stream.More() && stream.InputOffset() < decodedBytes; n++ {
		var item json.RawMessage
		if err := stream.Decode(&item); err != nil {
			return err
		}
		if err := t.checkObject(want[n], item); err != nil {
			return err
		}
	}
	return nil
}

func (t *trial) checkRows(page []byte) error {
	var got metav1.Table
	if err := json.Unmarshal(page, &got); err != nil || len(got.Rows) == 0 {
		return fmt.Errorf("not a table: %.500s", page)
	}
	for i, row := range got.Rows {
		if len(row.Cells) < 2 || row.Cells[0] != objectName(i) || t.measuresPools() && row.Cells[1] != float64(t.states[i].replicas+1) {
			return fmt.Errorf("wrong row for %s: %v", objectName(i), row.Cells)
		}
	}
	return nil
}

func (t *trial) checkProtobuf(body []byte) error {
	list, err := decode[*v1beta1.WorkerPoolList](body)
	if err != nil {
		return err
	}
	if len(list.Items) != len(t.states) {
		return fmt.Errorf("the list has %d items, not %d", len(list.Items), len(t.states))
	}
	for i, at := range t.states {
		if err := (pools{}).checkTyped(i, at, &list.Items[i]); err != nil {
			return err
		}
	}
	return nil
}
