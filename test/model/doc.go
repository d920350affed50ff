// Package model checks a server against a reference model of versioned objects.
// It shares no code with the product, and knows nothing of carriers or of the
// steps between versions.
//
// An object is a set of facts, such as "field 4 of the item a is 600 seconds".
// Each version shows the facts that it can, under its own names and spellings,
// and its own defaults elsewhere. Draw makes an API and operations on one object
// of it. Run sends them through a Driver, and compares every view and every owner
// with the model after each. Shrink makes a failing case small.
//
// Where the documentation allows several outcomes, the model takes the one that
// it observes, and holds every version to it from then on. Each such place has a
// comment that begins with "Open:".
package model
