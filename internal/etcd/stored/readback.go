package stored

import "github.com/strata/strata/internal/kind"

// ReadBack decodes a value that was just encoded from hub, and reports whether it still has
// hub's content. Every writer asks this before it stores a value, so that a faulty converter,
// default or JSON tag fails one write and damages nothing.
func (f Format) ReadBack(value []byte, hub kind.Object) (back Object, same bool, err error) {
	back, err = f.Decode(value)
	return back, err == nil && f.kind.SameContent(hub, back.Hub), err
}
